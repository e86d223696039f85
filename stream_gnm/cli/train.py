"""`stream-gnm train`"""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from stream_gnm.cli import options
from stream_gnm.cli.file_options import with_file_flags
from stream_gnm.cli.options import with_flags
from stream_gnm.core.errors import UserError


@with_file_flags
@with_flags(config=options.Config, step=options.Step, timezone=options.Timezone)
def train(
    files: Annotated[list[Path] | None, Argument(metavar="[FILE...]")] = None,
    output: Annotated[Path, Option(metavar="F.npz", help="Where to write the weights.")] = Path(
        "weights.npz"
    ),
    corpus: Annotated[
        Path | None,
        Option(
            exists=True,
            file_okay=False,
            metavar="DIR",
            help="With no FILE: a folder of Parquet files, one a source, to train on as well.",
        ),
    ] = None,
    steps: Annotated[
        int | None, Option(min=1, metavar="N", help="Of the optimiser. Fewer is quicker and worse.")
    ] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="Of all that is random.")] = 0,
    **flags: Any,
) -> None:
    """Train the gate, the intervals and the recurrent cells with torch, for the weights setting.

    With files, the shipped weights are tuned to them. With none, they are made again from
    synthetic series and the corpus.
    """
    from stream_gnm.cli.config import load_settings
    from stream_gnm.files.dataset import open_dataset
    from stream_gnm.training import train_weights

    settings = load_settings(**flags)
    if files and corpus:
        raise UserError("give files to tune the weights to, or --corpus to train anew, not both")
    sources = sorted(corpus.glob("*.parquet")) if corpus else []
    if corpus and not sources:
        raise UserError(f"{corpus} holds no Parquet files")
    with ExitStack() as stack:
        dataset = stack.enter_context(open_dataset(files, settings)) if files else None
        opened = tuple(stack.enter_context(open_dataset(file, settings)) for file in sources)
        train_weights(dataset, settings, output, steps, seed, opened)
