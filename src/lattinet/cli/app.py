"""The `lattinet` command, put together from its subcommands. Nothing here loads NumPy."""

from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option, Typer
from typer.core import TyperGroup

from lattinet import __version__
from lattinet._catalog import KINDS, PAPER_NAMES, kind_arguments
from lattinet.cli import console
from lattinet.cli.commands.check import check
from lattinet.cli.commands.models import merge, show
from lattinet.cli.commands.predict import predict
from lattinet.cli.commands.recall import recall
from lattinet.cli.commands.repair import repair
from lattinet.cli.commands.reports import demo, reproduce

if TYPE_CHECKING:
    from typer._click import Command, Context

_ORDER = ("demo", "fit", "recall", "predict", "check", "repair", "merge", "show", "reproduce")


class _Commands(TyperGroup):
    def list_commands(self, ctx: "Context") -> list[str]:
        return list(_ORDER)

    def invoke(self, ctx: "Context") -> object:
        with console.plain_failures():
            return super().invoke(ctx)


class _Kinds(TyperGroup):
    """Lists every KIND from the catalog, and loads only the one that is run."""

    def resolve_command(
        self, ctx: "Context", args: list[str]
    ) -> tuple[str | None, "Command | None", list[str]]:
        name, _, rest = super().resolve_command(ctx, [*kind_arguments(args[0]), *args[1:]])
        from lattinet.cli.kinds import fit_command

        return name, fit_command(str(name)), rest


app = Typer(
    cls=_Commands,
    help="Lattice neural networks: predict, guard, repair and restore data, and see why.",
    epilog="Start with: lattinet demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Panels leave too little room for the models' help.
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_fit = Typer(
    cls=_Kinds,
    help="Learn a model from a table or a folder of images.",
    epilog="Each KIND has options of its own: lattinet fit KIND --help\n\n"
    f"The papers' names work too: {', '.join(PAPER_NAMES)}.",
    rich_markup_mode=None,
    subcommand_metavar="KIND DATA -o MODEL",
    no_args_is_help=True,
)
for _name, _kind in KINDS.items():
    _fit.command(_name, short_help=_kind.summary)(lambda: None)
app.add_typer(_fit, name="fit")
for _command in demo, recall, predict, check, repair, merge, show, reproduce:
    app.command()(_command)


def _print_version(asked: bool) -> None:
    if asked:
        console.show(f"lattinet {__version__}")
        raise Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass
