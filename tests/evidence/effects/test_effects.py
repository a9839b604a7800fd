import numpy as np
import pytest
from panels import Crowd
from scipy import linalg, optimize, stats

from backtalk import InputError, fit_effects
from backtalk.evidence.effects.fitting import fit_model
from backtalk.evidence.effects.formula import parse_formula


def fit(formula, **table):
    return fit_model(parse_formula(formula), {name: np.asarray(column).tolist() for name, column in table.items()})


def test_a_paired_design_gives_the_paired_t_test():
    rng = np.random.default_rng(0)
    y = rng.normal(0, 2, (12, 1)) + rng.normal([0, 0.7], 1, (12, 2))
    model = fit("y ~ mode + (1 | pair)", y=y.ravel(), mode=["a", "b"] * 12, pair=np.repeat(range(12), 2))
    effect, paired = model.fixed[1], stats.ttest_rel(y[:, 1], y[:, 0])
    assert (effect.name, effect.df) == ("mode[b]", pytest.approx(11, rel=1e-3))
    assert (effect.estimate / effect.standard_error, effect.p) == pytest.approx(
        (paired.statistic, paired.pvalue), rel=1e-3
    )


def test_crossed_nested_and_sloped_effects_match_the_dense_likelihood():
    rng, size = np.random.default_rng(1), 150
    x, rater, talk, part = rng.normal(5, 1, size), *(rng.integers(0, n, size) for n in (8, 6, 3))
    by_rater = rng.multivariate_normal([0, 0], [[1, 0.3], [0.3, 0.5]], 8)[rater]
    y = 2 * x + by_rater[:, 0] + by_rater[:, 1] * x + rng.normal(0, 4, 6)[talk] + rng.normal(size=(6, 3))[talk, part]
    y += rng.normal(size=size)
    model = fit("y ~ x + (1 + x | rater) + (1 | talk/part)", y=y, x=x, rater=rater, talk=talk, part=part)
    design = np.column_stack([np.ones(size), x])

    def same(group):
        return group[:, None] == group

    def dense(intercept, slope, correlation, of_talk, of_part, noise):
        covariance = correlation * np.sqrt(intercept * slope)
        sloped = design @ np.array([[intercept, covariance], [covariance, slope]]) @ design.T
        v = same(rater) * sloped + of_talk * same(talk) + of_part * same(talk * 3 + part) + noise * np.eye(size)
        inverse = linalg.inv(v)
        information = design.T @ inverse @ design
        beta = linalg.solve(information, design.T @ inverse @ y)
        weighted = inverse @ (y - design @ beta)
        determinants = np.linalg.slogdet(v)[1] + np.linalg.slogdet(information)[1]
        criterion = determinants + (y - design @ beta) @ weighted + (size - 2) * np.log(2 * np.pi)
        return criterion, beta, np.sqrt(linalg.inv(information).diagonal()), of_talk * np.bincount(talk, weighted)

    by = {(each.group, each.name): each for each in model.random}
    slope, talks = by["rater", "x"], by["talk", "intercept"]
    found = [by["rater", "intercept"].variance, slope.variance, slope.correlations["intercept"], talks.variance]
    found += [by["talk:part", "intercept"].variance, model.residual_variance]
    criterion, beta, errors, modes = dense(*found)
    assert model.reml == pytest.approx(criterion)
    assert [(each.estimate, each.standard_error) for each in model.fixed] == [
        pytest.approx(pair) for pair in zip(beta, errors, strict=True)
    ]
    assert talks.highest[0] == (str(modes.argmax()), pytest.approx(modes.max()))
    bounds = [(1e-6, None), (1e-6, None), (-1, 1), *[(1e-6, None)] * 3]
    assert optimize.minimize(lambda values: dense(*values)[0], [1, 1, 0, 1, 1, 1], bounds=bounds).fun > criterion - 1e-5


def test_a_slope_on_years_fits_as_well_as_one_on_small_numbers():
    rng, x, g = np.random.default_rng(3), np.tile(range(8), 15), np.repeat(range(15), 8)
    y = rng.normal(size=15)[g] + rng.normal(size=15)[g] * x + rng.normal(size=120)
    slopes = [fit("y ~ x + (1 + x | g)", y=y, x=x + shift, g=g).fixed[1] for shift in (0, 2018)]
    assert [(each.df, each.p) for each in slopes] == [pytest.approx((14, slopes[0].p), rel=1e-2)] * 2


def test_a_group_without_variance_is_reported_as_singular():
    model = fit("y ~ 1 + (1 | g)", y=[1, 2, 3] * 4, g=np.repeat(range(4), 3))
    assert (model.random[0].variance, model.random[0].highest) == (pytest.approx(0, abs=1e-8), [])
    assert "singular" in model.notes[0]


@pytest.mark.parametrize(
    ("formula", "fixed", "random"),
    [
        ("y ~ a * x + (1 | g)", ["intercept", "a[q]", "x", "a[q]:x"], 1),
        ("y ~ a:b + (1 | g)", ["intercept", "a[p]:b[r]", "a[p]:b[s]", "a[q]:b[r]"], 1),
        ("y ~ 0 + a + b + (x || g)", ["a[p]", "a[q]", "b[s]"], 2),
        ("y ~ a + a:b - 1 + (0 + a | g) + (1 | g:b)", ["a[p]", "a[q]", "a[p]:b[s]", "a[q]:b[s]"], 3),
    ],
)
def test_formulas_expand_as_in_r(formula, fixed, random):
    rng = np.random.default_rng(0)
    columns = {"a": rng.choice(["p", "q"], 80), "b": rng.choice(["r", "s"], 80), "g": rng.integers(0, 6, 80)}
    model = fit(formula, y=rng.normal(size=80), x=rng.normal(size=80), **columns)
    assert ([each.name for each in model.fixed], len(model.random)) == (fixed, random)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x", "no random effect"),
        ("y ~ log(x) + (1 | g)", "no functions"),
        ("y ~ (1 | g", "its end"),
        ("", "its end"),
        ("y ~ z + (1 | g)", "no column `z`"),
        ("a ~ (1 | g)", "must hold numbers"),
        ("y ~ (1 | x)", "cannot be told"),
        ("y ~ (1 | one)", "only one level"),
        ("y ~ (x + twice | g)", "cannot be told"),
        ("twice ~ x + (1 | g)", "does not vary"),
        ("y ~ " + "*".join("abcdefgh") + " + (1 | g)", "over 64 terms"),
    ],
)
def test_a_mistake_names_its_cause(formula, message):
    x = np.arange(12.0)
    with pytest.raises(InputError, match=message):
        fit(formula, y=np.sin(x), x=x, twice=2 * x, g=x // 3, a=["p", "q"] * 6, one=["same"] * 12)


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_model(tmp_path):
    rows = [(f"{np.sin(n) + n // 4:.4f}", "ab"[n % 2], f"1.{n // 4}{'0' * (n > 15)}") for n in range(20)]
    clean, saved = tmp_path / "clean.csv", tmp_path / "saved.csv"
    clean.write_text(
        "".join(f"{','.join(row)}\n" for row in [("edit rate", "mode", "talk"), *rows, ("NA", "a", "1.0")])
    )
    lines = ["Study;;", "Edit Rate;Mode;Talk", *(f"{y.replace('.', ',')};{m} ;{t}" for y, m, t in rows), ";a;1.0", ";;"]
    saved.write_text("\r\n".join(lines), encoding="utf-16")
    formula = "`edit rate` ~ mode + (1 | talk)"
    model = fit_effects(formula, clean)
    assert (model == fit_effects(formula, saved), model.observations) == (True, 20)
    clean.write_text(clean.read_text() + "o.5,a,1.0\n")
    with pytest.raises(InputError, match="row 23: `edit rate` must be a number"):
        fit_effects(formula, clean)


def test_the_feedback_is_a_table_with_its_extra_columns(new_project):
    rows = [r.to_dict() | {"extra": {"hour": n % 24}} for n, r in enumerate(Crowd(items=40).records(0))]
    project = new_project("no/model", *rows)
    model = project.effects("rating ~ hour + (1 | item) + (1 | rater)")
    assert ([each.name for each in model.fixed], model.random[1].lowest[0][0]) == (["intercept", "hour"], "rater-0")
    with pytest.raises(InputError, match=r"no column `day`.*hour"):
        project.effects("rating ~ day + (1 | rater)")


def test_the_values_of_lme4(public_data):
    def digits(model):
        fixed = [value for each in model.fixed for value in (each.estimate, each.standard_error)]
        return [fixed[0], *fixed[2:], *(each.variance for each in model.random), model.residual_variance]

    study = public_data / "humanmt"
    model = fit_effects("score ~ mode + (1|rater) + (1|sentence)", study / "agreement.csv")
    assert digits(model) == pytest.approx([0.180304, 0.245648, 0.020885, 0.003440, 0.013720, 0.032712], abs=1e-6)
    sloped = fit_effects("score ~ mode + (1+mode|rater) + (1|sentence)", study / "agreement.csv")
    assert digits(sloped)[1:3] == pytest.approx([0.245648, 0.021677], abs=1e-6)
    assert (round(model.reml, 3), round(sloped.reml, 3)) == (-137.575, -137.649)
    expected = [0.590713, -0.012342, 0.002113, -0.009620, 0.002113, 0.064074, 0.003487]
    assert digits(fit_effects("ter ~ system + (1|sentence_id)", study / "ter.csv")) == pytest.approx(expected, abs=1e-6)
