from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from PIL import Image

from cwpinn import InputError
from cwpinn.output import write_results


def titles(figure):
    return [axes.get_title() for axes in figure.axes if axes.get_title()]


def image(axes):
    return np.ma.filled(axes.images[0].get_array(), np.nan)


def test_a_map_has_time_to_the_right_and_curves_beside_it(wave):
    plane, _, family = wave.plot().axes
    values = image(plane)
    t, x = np.linspace(0, 2, values.shape[1]), np.linspace(0, 3, values.shape[0])[:, None]
    assert (plane.get_xlabel(), plane.get_ylabel(), plane.images[0].origin) == ("t", "x", "lower")
    np.testing.assert_allclose(values, np.sin(x - t), atol=1e-12)
    for line in family.lines:
        np.testing.assert_allclose(line.get_ydata(), np.sin(line.get_xdata() - float(line.get_label())), atol=1e-12)


def test_the_error_at_a_fixed_time(wave):
    (axes,) = wave.plot("error", t=0.5).axes
    x, error = axes.lines[0].get_data()
    assert axes.get_title() == "error of u at t = 0.5"
    np.testing.assert_allclose(error, x * 0.5 / 100, atol=1e-12)


def test_the_error_against_a_reference(made):
    x = np.linspace(0, 1, 30)
    solution = made({"u": "x"}, domain={"x": (0, 1)}, reference={"table": {"x": x, "u": x + x**2}})
    at, error = solution.plot("error").axes[0].lines[0].get_data()
    np.testing.assert_allclose(error, -(at**2), atol=1e-12)


def test_a_hole_is_blank_and_hides_no_field_that_ignores_it(plate):
    figure = plate.plot(t=0.5)
    pixels, plane = figure.pixels(), figure.axes[0]

    def colour(x, y):
        column, row = plane.transData.transform((x, y))
        return pixels.getpixel((round(column), pixels.height - round(row)))

    assert colour(0, 0) == colour(0.47, 0) == (255, 255, 255) != colour(0.53, 0)
    x, a = figure.axes[-1].lines[0].get_data()
    np.testing.assert_allclose(a, x**2, atol=1e-12)


def test_a_hundred_periods_are_resolved(made):
    solution = made({"u": "x*sin(200*pi*t)"}, windows=4, domain={"x": (1, 2), "t": (0, 1)})
    for values in (image(solution.plot().axes[0])[0], solution.plot(x=1).axes[0].lines[0].get_ydata()):
        assert len(values) > 800
        assert np.count_nonzero(np.diff(values[1:-1] > 0)) == 199


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"domain": dict.fromkeys("xyz", (0, 1))}, ["u at z = 0.4", "u at y = 0.4", "u at x = 0.4"]),
        ({"domain": dict.fromkeys("xyzt", (0, 1))}, [f"u at t = {t}, z = 0.4" for t in (0, 0.35, 1)]),
        ({"domain": dict.fromkeys("xt", (0, 1)), "vary": {"k": (1, 100)}}, [f"u at k = {k}" for k in (1, 10, 100)]),
    ],
)
def test_slices_say_where_they_lie(made, keys, expected):
    assert titles(made({"u": "x"}, **keys).plot()) == expected


def test_a_complex_field_shows_its_modulus(made):
    keys = {"fields": ["psi"], "complex": ["psi"], "equations": ["psi = 0"], "domain": {"x": (0, 1)}}
    figure = made({"psi_re": "3*x", "psi_im": "4*x"}, **keys).plot()
    x, modulus = figure.axes[0].lines[0].get_data()
    assert titles(figure) == ["|psi|", "psi_re", "psi_im"]
    np.testing.assert_allclose(modulus, 5 * x)


def test_each_sensor_gets_its_curve(made):
    x, t = (grid.ravel() for grid in np.meshgrid([0.25, 0.75], np.linspace(0, 1, 9)))
    data = [{"table": {"x": x, "t": t, "u": x * t + 0.125}}]
    fit, rest = made({"u": "x*t"}, domain={"x": (0, 1), "t": (0, 1)}, data=data).plot("data").axes
    for curve, position in zip(fit.lines[1::2], (0.25, 0.75), strict=True):
        np.testing.assert_allclose(curve.get_ydata(), position * curve.get_xdata())
    np.testing.assert_allclose([line.get_ydata() for line in rest.lines[1:]], 0.125)


def test_a_run_cut_short_leaves_the_rest_blank(made, tmp_path):
    solution = made({"u": "x + t"}, reach=0.5, domain={"x": (0, 1), "t": (0, 1)}, exact={"u": "x"})
    reached = np.isfinite(image(solution.plot().axes[0])[0])
    np.testing.assert_array_equal(reached, np.linspace(0, 1, len(reached)) <= 0.5)
    untrained = replace(solution, history={key: row[:0] for key, row in solution.history.items()})
    paths = write_results(untrained, tmp_path)
    assert sorted(tmp_path.iterdir()) == sorted(paths)
    assert [path.name for path in paths] == ["solution.png", "error.png", "history.png", "points.png", "report.html"]


def test_nothing_finite_to_draw(made, tmp_path):
    solution = made({"u": "sqrt(-1 - x)"}, domain={"x": (0, 1), "t": (0, 1)}, exact={"u": "x"})
    assert len(write_results(solution, tmp_path)) == 5
    assert solution.animate(tmp_path / "run.gif").exists()


def test_an_animation_follows_the_field(made, tmp_path):
    solution = made({"u": "t"}, domain=dict.fromkeys("xyt", (0, 1)))
    with Image.open(solution.animate(tmp_path / "run.gif")) as gif:
        for frame, t in enumerate(np.linspace(0, 1, gif.n_frames)):
            gif.seek(frame)
            found = gif.convert("RGB").getpixel((gif.width // 2, gif.height // 2))
            np.testing.assert_allclose(found, matplotlib.colormaps["viridis"](t, bytes=True)[:3], atol=12)
        assert gif.n_frames > 20


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda one: one.plot("eror"), "Did you mean 'error'"),
        (lambda one: one.plot(T=1), "Did you mean 't'"),
        (lambda one: one.plot(t=3), r"in \[0, 2\]"),
        (lambda one: one.plot(t=[0, 1]), "one number"),
        (lambda one: one.plot(t=1, x=1), "nothing to draw"),
        (lambda one: one.plot("data"), "no data"),
        (lambda one: one.animate("run.mp4"), "must end in .gif"),
        (lambda one: one.animate("run.gif", t=1), "nothing changes with time"),
    ],
)
def test_bad_requests(wave, call, message):
    with pytest.raises(InputError, match=message):
        call(wave)


def test_the_curves_do_not_all_catch_a_vibration_at_rest(made):
    family = made({"u": "sin(pi*x)*sin(2*pi*t)"}, domain={"x": (0, 1), "t": (0, 2)}).plot().axes[-1]
    assert max(abs(line.get_ydata()).max() for line in family.lines) > 0.5
