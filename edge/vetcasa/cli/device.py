"""`vetcasa engine`, `doctor`, `selftest` and `benchmark`: setting up and checking this machine."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, echo

from vetcasa.cli import options
from vetcasa.core.errors import InputError


def engine(
    model: options.Model = None,
    size: Annotated[
        tuple[int, int] | None,
        Option(metavar="W H", help="Frames over 4096 pixels a side, as the network sees them."),
    ] = None,
    rebuild: Annotated[
        bool, Option("--rebuild", help="Build and time every variant again.")
    ] = False,
) -> None:
    """Build, check and time the TensorRT engines for this GPU, ahead of the first analysis."""
    from vetcasa.api.engines import build_engines
    from vetcasa.core.limits import check_frame_size

    if size:
        check_frame_size("--size", *size)
    for line in build_engines(model, size_px=size, rebuild=rebuild):
        echo(line)


def doctor(model: options.Model = None, backend: options.Backend = "auto") -> None:
    """Show what is installed and which back end will run, and try it. Exits with 1 on a fault."""
    from vetcasa.api.diagnosis import diagnose

    faults = 0
    for finding in diagnose(model, backend):
        faults += finding.is_fault
        echo(finding)
    if faults:
        raise Exit(1)


def selftest(
    config: Annotated[Path, Option(metavar="FILE", help="The analyzer's configuration.")],
    out: Annotated[Path, Option(metavar="FILE", help="The report.")] = Path("vetcasa-selftest.txt"),
) -> None:
    """Test this box, its camera and its serial port, and write a report to send back."""
    from vetcasa.core.files import check_not_input
    from vetcasa.service import selftest
    from vetcasa.service.configuration import read_configuration

    configuration = read_configuration(config)
    check_not_input(out, [config, *configuration.camera.files])
    faults = 0
    # A line at a time, so that a crash leaves the findings before it.
    with out.open("w", buffering=1, encoding="utf-8") as report:
        try:
            for finding in selftest.selftest(configuration):
                faults += finding.is_fault
                for file in (None, report):
                    echo(finding, file)
        except KeyboardInterrupt:
            echo(f"{'Interrupted':<19}the remaining steps were not run", report)
            raise
        for file in (None, report):
            echo(f"{'Faults':<19}{faults or 'none'}", file)
    if faults:
        raise Exit(1)


def benchmark(
    recording: Annotated[
        Path | None, Argument(metavar="[INPUT]", help="A clip; by default a simulated one.")
    ] = None,
    species: Annotated[str | None, Option(metavar="NAME", help="The species in INPUT.")] = None,
    um_per_px: Annotated[float | None, Option(metavar="X", help="The scale of INPUT.")] = None,
    fps: options.OptionalFps = None,
    model: options.Model = None,
    backend: options.Backend = "auto",
) -> None:
    """Measure the frames per second of each stage on this machine."""
    from tempfile import TemporaryDirectory

    from vetcasa.api.speed import measure_speeds
    from vetcasa.capture import open_clip
    from vetcasa.core.limits import check_scale
    from vetcasa.pipeline.networks import open_networks
    from vetcasa.profiles import load_species
    from vetcasa.simulation import simulate_field

    if recording is not None and (species is None or um_per_px is None):
        raise InputError(
            recording, "the size of its heads is unknown", "give --species and --um-per-px"
        )
    if recording is None and (species, um_per_px, fps) != (None, None, None):
        raise InputError("benchmark", "was told about a clip, without INPUT", "name the clip too")
    species, um_per_px = species or "bull", 1.0 if um_per_px is None else um_per_px
    check_scale(um_per_px)
    profile = load_species(species)
    with open_networks(model, backend) as networks, TemporaryDirectory() as scratch:
        if recording is None:
            recording = Path(scratch) / "simulated.mp4"
            simulate_field(species, um_per_px=um_per_px, duration_s=2).write_video(recording)
        speeds = measure_speeds(networks, open_clip(recording, fps=fps), profile, um_per_px)
        echo(
            f"{speeds.frames} frames of {speeds.size_px[0]} x {speeds.size_px[1]} with "
            f"{speeds.candidates_per_frame:.0f} candidates each, on {networks.detector.name} "
            f"({networks.detector.variant})"
        )
    echo(f"{'Stage':<16}{'ms a frame':>12}{'frames/s':>12}")
    for stage, ms in speeds.ms_per_frame.items():
        echo(f"{stage:<16}{ms:>12.3f}{1000 / ms:>12,.0f}")
