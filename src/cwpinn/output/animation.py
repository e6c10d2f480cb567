"""A GIF over time. The frame is drawn once, and each step repaints only the fields and the clock."""

import io
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from PIL import Image

from cwpinn.errors import InputError
from cwpinn.output.fields import Quantity, quantities
from cwpinn.output.files import write_bytes
from cwpinn.output.panels import curve_panel, draw_map, fill_map, plane_panel
from cwpinn.output.sheet import BLUE, ORANGE, Sheet, colours
from cwpinn.output.views import Survey
from cwpinn.solution.solution import Solution

FRAMES, MOST_FRAMES, MILLISECONDS = 48, 400, 3500
SIDE = 120  # samples along a map

Step = Callable[[int], list[Artist]]  # moves a panel to a frame, and returns what to repaint


def animate(solution: Solution, path: str | PathLike[str], /, **fixed: Any) -> Path:
    survey, time = Survey(solution, fixed), solution.problem.domain.time
    moving = moving_quantities(survey)
    if not time or not moving:
        raise InputError("an animation runs over time, and here nothing changes with time. Use `plot`.")
    if Path(path).suffix.lower() != ".gif":
        raise InputError(f"an animation is a GIF, so its file must end in .gif, which {path} does not.")
    return write_bytes(Path(path), gif(survey, moving, len(survey.side(time, FRAMES, MOST_FRAMES)), SIDE))


def moving_quantities(survey: Survey) -> list[Quantity]:
    return [one for one in quantities(survey.problem) if survey.domain.time in survey.free(one.field)]


def gif(survey: Survey, moving: list[Quantity], count: int, side: int) -> bytes:
    time = str(survey.domain.time)
    times, sheet = survey.levels(time, count), Sheet(len(moving))
    steps = [_panel(survey, sheet, quantity, times, side) for quantity in moving]
    clock = sheet.text(0.01, 0.99, "", va="top", fontsize=10, parse_math=False)
    for step in steps:
        for artist in step(0):
            artist.set_animated(True)
    canvas: Any = sheet.canvas
    sheet.pixels()
    backdrop, frames = canvas.copy_from_bbox(sheet.bbox), []
    for number, now in enumerate(times):
        canvas.restore_region(backdrop)
        clock.set_text(f"{time} = {now:.4g}")
        for artist in [clock, *(artist for step in steps for artist in step(number))]:
            sheet.draw_artist(artist)
        frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    # One palette for all the frames, so that nothing flickers. The colour bars hold every colour of the maps.
    palette = frames[len(frames) // 2].quantize(method=Image.Quantize.MAXCOVERAGE)
    first, *others = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    table = np.reshape(first.getpalette() or [], (-1, 3))
    table[np.asarray(first)[-1, 0]] = 255  # Pillow's lookup rounds the white paper to a grey
    for frame in (first, *others):
        frame.putpalette(table.astype(np.uint8).tobytes())
    stream, duration = io.BytesIO(), max(50, MILLISECONDS // count)
    first.save(stream, "gif", save_all=True, append_images=others, duration=duration, loop=0, optimize=False)
    return stream.getvalue()


def _panel(survey: Survey, sheet: Sheet, quantity: Quantity, times: list[float], side: int) -> Step:
    domain, time = survey.domain, str(survey.domain.time)
    along = tuple(name for name in survey.free(quantity.field) if name != time)[:2]
    label = survey.view(quantity.field, (*along, time)).title(quantity.label)
    views = [survey.view(quantity.field, along or (time,), **{time: now}) for now in (times if along else times[:1])]
    values = [quantity.read(*survey.sample(view, side)) for view in views]
    if len(along) == 2:
        axes = plane_panel(sheet, domain, label, *along)
        image = draw_map(axes, values[0], colours(*values))
        sheet.colour_bar(axes, image)

        def show_map(number: int) -> list[Artist]:
            fill_map(image, values[number])
            return [image, *(axes.patches or axes.spines.values())]

        return show_map

    (name,) = views[0].axes
    axes, x = curve_panel(sheet, domain, label, name, ""), survey.line(name)
    axes.plot(x, values[0], color="#cccccc" if along else BLUE, linewidth=1)
    (mover,) = axes.plot([], [], "-" if along else "o", color=BLUE if along else ORANGE, linewidth=1.8)
    axes.update_datalim([(x[0], np.fmin.reduce(values, None)), (x[0], np.fmax.reduce(values, None))])

    def show_curve(number: int) -> list[Artist]:
        now = [times[number]]
        mover.set_data((x, values[number]) if along else (now, np.interp(now, x, values[0])))
        return [mover]

    return show_curve
