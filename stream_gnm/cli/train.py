"""`stream-gnm train`"""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from stream_gnm.cli import options
from stream_gnm.cli.file_options import with_file_flags
from stream_gnm.cli.options import with_flags


@with_file_flags
@with_flags(config=options.Config, step=options.Step, timezone=options.Timezone)
def train(
    files: Annotated[list[Path] | None, Argument(metavar="[FILE...]")] = None,
    output: Annotated[Path, Option(metavar="F.npz", help="Where to write the weights.")] = Path(
        "recurrent.npz"
    ),
    steps: Annotated[
        int | None, Option(min=1, metavar="N", help="Of the optimiser. Fewer is quicker and worse.")
    ] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="Of all that is random.")] = 0,
    **flags: Any,
) -> None:
    """Train the recurrent cells with torch, for the recurrent_weights setting.

    With files, the shipped weights are tuned to them. With none, the shipped weights are made
    again from synthetic series.
    """
    from stream_gnm.cli.config import load_settings
    from stream_gnm.files.dataset import open_dataset
    from stream_gnm.training import train_weights

    settings = load_settings(**flags)
    with open_dataset(files, settings) if files else nullcontext() as dataset:
        train_weights(dataset, settings, output, steps, seed)
