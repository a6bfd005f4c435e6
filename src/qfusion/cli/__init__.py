"""The `qfusion` command. Each command imports its slow parts when it runs, so that `--help` is instant."""

import io
import sys

import typer

from qfusion.cli import audit, book, check, claims, compare, init, run, verdicts, verify
from qfusion.cli.options import ParameterCommand

app = typer.Typer(
    help="Does the quantum part help? Rerun the study, or test a comparison of your own.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command(cls=ParameterCommand)(run.run)
app.command()(run.status)
app.command(cls=ParameterCommand)(verify.verify)
app.command()(book.book)
app.command()(init.init)
app.command()(claims.claims)
app.command()(verdicts.verdicts)
app.command()(compare.compare)
app.command()(audit.audit)
app.add_typer(check.app, name="check")


def main(arguments: list[str] | None = None) -> None:
    # Output has minus signs and users' own names, which a legacy code page such as cp1252 can't hold.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # jsonschema loads this parser if JupyterLab has brought it. It takes a second, and we never need it.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    try:
        app(arguments, prog_name="qfusion")
    except (ValueError, OSError) as error:
        # Bad input and missing files are the user's to fix, so they get a message and no traceback.
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
