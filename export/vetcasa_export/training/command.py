"""`vetcasa train`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from vetcasa.core.errors import InputError


def train(
    out: Annotated[Path, Option(metavar="BUNDLE", help="The bundle folder to write.")],
    recipe: Annotated[
        str | None,
        Option(metavar="NAME", help="A recipe or its file: default, or fine-tune with --from."),
    ] = None,
    start: Annotated[
        str | None,
        Option("--from", metavar="BUNDLE", help="A model to fine-tune; default is the built-in."),
    ] = None,
    data: Annotated[
        list[Path] | None,
        Option(
            metavar="DIR",
            help="Pictures with YOLO, COCO or Pascal VOC labels; repeatable. For a classifier, "
            "one folder of crops.",
        ),
    ] = None,
    species: Annotated[str | None, Option(metavar="NAME", help="The species in --data.")] = None,
    um_per_px: Annotated[float | None, Option(metavar="X", help="The scale of --data.")] = None,
    hold_back: Annotated[
        float,
        Option(metavar="SHARE", min=0, max=0.9, help="Recordings or samples kept for scoring."),
    ] = 0.2,
    steps: Annotated[
        int | None, Option(metavar="N", min=1, help="In place of the recipe's.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**30)] = 0,
    network: Annotated[
        str | None,
        Option(metavar="NAME", help="For a classifier: resnet-18, resnet-50, inception-resnet-v2."),
    ] = None,
    pretrained: Annotated[
        Path | None, Option(metavar="FILE", help="For a ResNet classifier: weights to start from.")
    ] = None,
    teacher: Annotated[
        str | None, Option(metavar="BUNDLE", help="A model to imitate; default is the built-in.")
    ] = None,
) -> None:
    """Train a detector or a crop classifier. Run it again to resume.

    The classifiers' recipes are heads, shape, acrosome-400x, acrosome-1000x, live and forms.
    """
    from vetcasa_export.classifying.recipe import is_classifier_recipe, load_classifier_recipe

    report = partial(echo, err=True)
    if recipe and is_classifier_recipe(recipe):
        from vetcasa_export.classifying.run import Course, classifier_bundle, train_classifier

        if len(data or []) > 1:
            raise InputError("--data", "a classifier learns from one set", "give one folder")
        lesson = load_classifier_recipe(recipe)
        course = Course(
            data=data[0] if data else None,
            species=species,
            um_per_px=um_per_px,
            hold_back=hold_back,
            start=classifier_bundle(start) if start else None,
            pretrained=pretrained,
            teacher=classifier_bundle(teacher) if teacher else None,
            steps=steps,
            seed=seed,
        )
        lesson = lesson.with_network(network) if network else lesson
        if outcome := train_classifier(lesson, course, out, report):
            echo(f"{outcome}\nWrote {out}")
        return
    if network or pretrained:
        options = "--network and --pretrained"
        raise InputError(options, "are for crop classifiers", "name a recipe such as heads")

    from vetcasa_export.bundling import named_bundle
    from vetcasa_export.scoring import score_pictures
    from vetcasa_export.training.pictures import labelled_head_length_px, load_pictures
    from vetcasa_export.training.recipe import load_recipe, recipe_for
    from vetcasa_export.training.run import Run, train_bundle

    base = None
    if start is None:
        plan = load_recipe(recipe or "default")
    else:
        base = named_bundle(start)
        if base.manifest.scope:
            raise InputError(start, "is a crop classifier", "name its recipe with --recipe")
        plan = recipe_for(base, recipe or "fine-tune")
    head_length_px = labelled_head_length_px(data or [], species, um_per_px)
    taught, held = load_pictures(data or [], plan.classes, head_length_px, hold_back)
    if data:
        report(f"learning from {len(taught):,} labelled pictures; {len(held):,} are held back")
    before = score_pictures(base, held) if base and held else None
    run = Run(plan, taught, steps, seed, named_bundle(teacher) if teacher else None)
    bundle = train_bundle(run, out, start=base, report=report)
    if bundle is None:
        return
    if held:
        after = score_pictures(bundle, held)
        echo(f"Held back, before: {before}\n" * bool(before) + f"Held back, after:  {after}")
        if before and after.f1 < before.f1:
            echo("The new model is worse on the held-back recordings: keep the old one.")
    elif data:
        echo("No recording was held back, so the model is not scored.")
    echo(f"Wrote {out}")
