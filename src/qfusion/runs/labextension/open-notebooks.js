// JupyterLab chooses a viewer by a file's suffix alone, so no setting can open some .py files as notebooks and
// the rest as text. This extension imports nothing, and so needs no build step.
(() => {
  /** Whether `path` is a .py file beside the plan of a study, in the folder that the file browser shows. */
  function isStudyNotebook(app, path) {
    const plan = path?.replace(/[^/]*\.py$/, "plan.yml");
    const panels = [...app.shell.widgets("left"), ...app.shell.widgets("right")];
    const listing = [...(panels.find((panel) => panel.id === "filebrowser")?.model.items() ?? [])];
    const has = (wanted) => listing.some((file) => file.path === wanted);
    return plan !== path && has(plan) && has(plan.replace(/plan\.yml$/, "jupytext.toml"));
  }

  const plugin = {
    id: "qfusion-notebooks:plugin",
    description: "Opens a study's notebooks with jupytext.",
    autoStart: true,
    activate(app) {
      const registry = app.docRegistry;
      const usualViewer = registry.defaultWidgetFactory.bind(registry);
      registry.defaultWidgetFactory = (path) =>
        (isStudyNotebook(app, path) && registry.getWidgetFactory("Jupytext Notebook")) || usualViewer(path);
    },
  };

  // What JupyterLab expects of a prebuilt extension.
  window._JUPYTERLAB ??= {};
  window._JUPYTERLAB["qfusion-notebooks"] = {
    init() {},
    get: async () => () => ({ __esModule: true, default: plugin }),
  };
})();
