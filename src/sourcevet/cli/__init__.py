"""The command line. Each command has a module of its own, and only calls the public library.

Commands reach the library as `sourcevet.name`, which loads on first use, so `--help` is quick.
"""

import gc
from importlib import import_module
from typing import Any

import click

from sourcevet._errors import options_spelled
from sourcevet.cli._endings import endings, stopping_on_signals
from sourcevet.cli._flags import as_flag

COMMANDS = ("demo", "audit", "check", "train", "predict", "stress", "plan")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def __call__(self, *args: Any, **options: Any) -> Any:
        """Run as a process of its own."""
        # Importing the libraries makes many objects and no garbage, and at the end all is freed.
        gc.set_threshold(100_000)
        try:
            with stopping_on_signals(), endings():
                return self.main(*args, **options)
        finally:
            gc.freeze()

    # Left to click, a closed pipe and Ctrl-C would end with status 1 in each of these two.

    def make_context(self, *args: Any, **options: Any) -> click.Context:
        with endings():
            return super().make_context(*args, **options)

    def invoke(self, ctx: click.Context) -> Any:
        with endings(), options_spelled(as_flag):
            return super().invoke(ctx)


@click.group("sourcevet", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="sourcevet", prog_name="sourcevet")
def main() -> None:
    """Find the data sources that contradict the majority, and train without them.

    Exit status: 0 done; 1 a gate such as --fail-on-rejected tripped; 2 bad input or no majority; 70
    a fault in sourcevet; 128 plus the signal's number for Ctrl-C, SIGTERM or a closed pipe.
    """


for _name in COMMANDS:
    main.add_command(getattr(import_module(f"{__name__}.{_name}"), _name))
