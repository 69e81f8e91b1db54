"""The options that commands share. Their values are checked where they are used."""

from pathlib import Path
from typing import Annotated

from typer import Option

Species = Annotated[
    str, Option(metavar="NAME", help="A species, such as bull, boar or human, or a profile file.")
]
UmPerPx = Annotated[
    float, Option(metavar="X", help="Micrometres per pixel, from a stage micrometer.")
]
OptionalUmPerPx = Annotated[
    float | None,
    Option(metavar="X", help="Micrometres per pixel; by default, what each file states."),
]
ForceScale = Annotated[
    bool, Option("--force-scale", help="Use --um-per-px even where a file states another scale.")
]
Fps = Annotated[float, Option(metavar="N", help="Frames per second of the recording.")]
OptionalFps = Annotated[
    float | None,
    Option(metavar="N", help="Frames per second, where the input has no rate or a wrong one."),
]
Chamber = Annotated[
    str | None,
    Option(metavar="NAME", help="A chamber, such as leja-20 or makler-10, or a profile file."),
]
Dilution = Annotated[
    str | None, Option(metavar="A+B", help="Parts semen + parts diluent: 1+9, or 1+0 for neat.")
]
State = Annotated[
    str | None,
    Option(metavar="fresh|cooled|thawed", help="With it, too low a concentration is doubted too."),
]
ConfirmDilution = Annotated[
    bool, Option("--confirm-dilution", help="Accept an implausible concentration.")
]
Time = Annotated[
    str | None,
    Option(metavar="FACTOR", help="The factor to plot as time; by default, one named like hours."),
]
Subpopulations = Annotated[
    int | None, Option(metavar="N", help="How many to fit; by default, what fits best of 2 to 5.")
]
LabName = Annotated[str, Option(metavar="TEXT", help="The laboratory's name, for the report.")]
Logo = Annotated[Path | None, Option(metavar="PICTURE", help="Its logo, as PNG or JPEG.")]
Tracker = Annotated[str, Option(metavar="NAME", help="casa, sort, botsort, ocsort or trackevd.")]
Model = Annotated[
    Path | None, Option(metavar="BUNDLE", help="A model bundle, in place of the built-in one.")
]
FormModel = Annotated[
    Path | None, Option(metavar="BUNDLE", help="Your own model of droplets and tail defects.")
]
Backend = Annotated[
    str, Option(metavar="NAME", help="What runs the network; auto takes the fastest at hand.")
]
OutFolder = Annotated[Path, Option(metavar="DIR", help="The folder to write to.")]
OutFile = Annotated[Path, Option(metavar="FILE", help="The file to write.")]
DataDir = Annotated[
    Path | None,
    Option(metavar="DIR", help="The analyzer's data folder; by default ~/.local/share/vetcasa."),
]
