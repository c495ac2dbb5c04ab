"""The command line. Each command has a module of its own, and only calls the public library."""

from importlib import import_module
from typing import Any

import click

from sourcevet._errors import InputError, options_spelled
from sourcevet._wording import printable
from sourcevet.cli._flags import as_flag

COMMANDS = ("demo", "audit", "train", "predict", "stress", "plan")


class _Refusal(click.ClickException):
    exit_code = 2

    def __init__(self, message: str) -> None:
        super().__init__("\n".join(map(printable, message.split("\n"))))


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with options_spelled(as_flag):
                return super().invoke(ctx)
        except InputError as error:
            raise _Refusal(str(error)) from None
        except BrokenPipeError:  # as in `sourcevet ... | head`, which click ends quietly
            raise
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise _Refusal(f"{where}{error.strerror or error}.") from None
        except KeyboardInterrupt:  # click's own status, 1, would read as a rejection
            click.echo("\nStopped.", err=True)
            raise SystemExit(130) from None
        except MemoryError:
            raise _Refusal("Out of memory. Use fewer rows, or --ignore some columns.") from None


@click.group("sourcevet", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="sourcevet", prog_name="sourcevet")
def main() -> None:
    """Find the data sources that contradict the majority, and train without them.

    Exit status: 0 done, 1 --fail-on-rejected tripped, 2 bad input or no majority.
    """


for _name in COMMANDS:
    main.add_command(getattr(import_module(f"{__name__}.{_name}"), _name))
