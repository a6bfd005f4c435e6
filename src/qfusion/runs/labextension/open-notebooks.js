// Two things that no setting of JupyterLab can do. This extension imports nothing, and so needs no build step.
(() => {
  /** Whether `path` is a .py file beside the plan of a study. */
  function isStudyNotebook(app, path) {
    if (!path?.endsWith(".py")) return false;
    const { contents, serverSettings } = app.serviceManager;
    const folder = contents.localPath(path).split("/").slice(0, -1).map(encodeURIComponent).join("/");
    // JupyterLab wants its answer at once, and the file browser may be filtered or show another folder.
    const request = new XMLHttpRequest();
    request.open("GET", `${serverSettings.baseUrl}api/contents/${folder}?content=1`, false);
    if (serverSettings.token) request.setRequestHeader("Authorization", `token ${serverSettings.token}`);
    try {
      request.send();
      const names = JSON.parse(request.responseText).content.map((file) => file.name);
      return names.includes("plan.yml") && names.includes("jupytext.toml");
    } catch {
      return false;
    }
  }

  /** JupyterLab chooses a viewer by a file's suffix alone, and we want only some .py files as notebooks. */
  function openAsNotebooks(app) {
    const registry = app.docRegistry;
    const usualViewer = registry.defaultWidgetFactory.bind(registry);
    registry.defaultWidgetFactory = (path) =>
      (isStudyNotebook(app, path) && registry.getWidgetFactory("Jupytext Notebook")) || usualViewer(path);
  }

  /** Tell the kernel which cells are on screen, so that `Run.save` need not rely on the last autosave. */
  function sendCellsOnScreen(panel) {
    panel.sessionContext.kernelChanged.connect((_, { newValue: kernel }) => {
      if (!kernel) return;
      const execute = kernel.requestExecute.bind(kernel);
      const model = panel.model;
      kernel.requestExecute = (content, disposeOnDone, metadata) => {
        const cells = [...model.cells].filter((cell) => cell.type === "code");
        const sources = cells.map((cell) => cell.sharedModel.getSource());
        const isOurs = sources.some((source) => source.includes("qfusion.runs"));
        return execute(content, disposeOnDone, isOurs ? { ...metadata, qfusion_cells: sources } : metadata);
      };
    });
  }

  const plugin = {
    id: "qfusion-notebooks:plugin",
    description: "Opens a study's notebooks with jupytext, and tells their kernels which cells they have.",
    autoStart: true,
    activate(app) {
      openAsNotebooks(app);
      for (const viewer of ["Notebook", "Jupytext Notebook"]) {
        app.docRegistry.addWidgetExtension(viewer, { createNew: sendCellsOnScreen });
      }
    },
  };

  // What JupyterLab expects of a prebuilt extension.
  window._JUPYTERLAB ??= {};
  window._JUPYTERLAB["qfusion-notebooks"] = {
    init() {},
    get: async () => () => ({ __esModule: true, default: plugin }),
  };
})();
