"""The report of a budget model, of its evaluation, or of both."""

import numpy as np

from sild.formatting import format_count, format_fixed
from sild.report.charts import build_bar_chart, build_parity_plot, build_record_table, get_columns
from sild.report.content import GRAY, Axis, Plot, Report, Result, Section, Series, Table, get_color

_MAX_FLEETS = 6
_MAX_CLUSTERS = 8  # in one plot of contributions
_WORST_ROUTE_COUNT = 20
_SCORES = {
    "median_route_error_pct": "Median route error, %",
    "p90_route_error_pct": "90th percentile, %",
    "aggregate_error_pct": "Error of the total, %",
    "rmse_kg": "RMSE, kg",
    "rmse_pct": "RMSE, %",
    "route_coverage_pct": "Routes inside the 90% interval, %",
}


def build_budget_report(explanation: Result | None, evaluation: Result | None) -> Report:
    """Build the report from the result of `explain`, of `evaluate`, or both."""
    conclusion, sections = [], []
    if evaluation:
        conclusion += _summarize_evaluation(evaluation)
        sections += _build_evaluation_sections(evaluation)
    if explanation:
        conclusion += _summarize_model(explanation)
        sections += _build_model_sections(explanation)
    if not evaluation:
        advice = "Name the file of `sild budget evaluate --out` after the model, to see each route's error."
        sections.append(Section("Error by route", [advice]))
    if not explanation:
        sections.append(
            Section("Clusters and contributions", ["Name the model's file as well, to see these."])
        )
    return Report("budget", "Fuel budget", conclusion, sections)


def _select_featured_model(evaluation: Result) -> str:
    models = evaluation["models"]
    return (
        "auto"
        if "auto" in models
        else str(min(models, key=lambda name: models[name]["median_route_error_pct"]))
    )


def _summarize_evaluation(evaluation: Result) -> list[str]:
    models, name = evaluation["models"], _select_featured_model(evaluation)
    scores = models[name]
    holdout = f"flights from {evaluation['from']} on" if evaluation["from"] else "airport pairs"
    without = f", without {', '.join(evaluation['without'])}" if evaluation["without"] else ""
    lines = [
        f"On {holdout} that it never saw{without}, {name} misses a route's fuel by a median "
        f"{scores['median_route_error_pct']:.1f}%, and by over {scores['p90_route_error_pct']:.1f}% "
        f"on one in ten of {format_count(scores['counted_routes'], 'route')}.",
        f"Its total is off by {scores['aggregate_error_pct']:+z.1f}%, and its 90% interval holds "
        f"{scores['route_coverage_pct']:.0f}% of the routes.",
    ]
    if others := {other: models[other]["median_route_error_pct"] for other in models if other != name}:
        runner_up = min(others, key=others.__getitem__)
        lines.append(
            f"The best of the other models is {runner_up}, with a median of {others[runner_up]:.1f}%."
        )
    return lines


def _build_evaluation_sections(evaluation: Result) -> list[Section]:
    name, models = _select_featured_model(evaluation), evaluation["models"]
    counted_routes = {
        model: [route for route in scores["routes"] if route["flights"] >= evaluation["min_flights"]]
        for model, scores in models.items()
    }
    routes = counted_routes[name]
    texts = [route["route"] for route in routes]
    distance_km, error_pct, flights, actual_kg, predicted_kg = get_columns(
        routes, "distance_km", "aggregate_error_pct", "flights", "actual_kg", "predicted_kg"
    )
    worst = np.argsort(-np.abs(error_pct))[:_WORST_ROUTE_COUNT]
    curves = []
    for number, model in enumerate(sorted(models, key=lambda model: model != name)):
        sizes = np.sort(np.abs([route["aggregate_error_pct"] for route in counted_routes[model]])).clip(0.01)
        curves.append(
            Series(model, sizes, 100 * np.arange(1, len(sizes) + 1) / len(sizes), get_color(number))
        )
    by_distance = [Series("", distance_km, error_pct, get_color(0), "dots", texts)]
    pairs = Series("", actual_kg / flights, predicted_kg / flights, get_color(0), "dots", texts)
    worst_names, worst_errors = [texts[row] for row in worst], {"": error_pct[worst].tolist()}
    error = "predicted less actual, %"
    plots = [
        Plot("route-errors", f"Each route's error, {name}", Axis("distance, km"), Axis(error), by_distance),
        build_parity_plot(
            "predicted", f"Fuel for a flight of each route, {name}", "actual, kg", "predicted, kg", [pairs]
        ),
        build_bar_chart("worst-routes", f"The largest errors, {name}", error, worst_names, worst_errors),
        Plot(
            "model-errors",
            "Routes within an error",
            Axis("error, %", "log"),
            Axis("% of routes"),
            curves,
            440,
        ),
    ]
    table = build_record_table("Model", models, _SCORES)
    note = f"Routes count if they had {format_count(evaluation['min_flights'], 'flight')} or more."
    return [Section("Models on held-out flights", [table]), Section("Error by route", [*plots, note])]


def _sort_fleets(explanation: Result) -> list[tuple[str, Result]]:
    """Sort the aircraft types by row count, largest first."""
    fleets = explanation["aircraft"].items()
    return sorted(fleets, key=lambda pair: -sum(cluster["rows"] or 0 for cluster in pair[1]["clusters"]))


def _summarize_model(explanation: Result) -> list[str]:
    training, model = explanation["training"], explanation["model"]
    lines = [f"Model {model} has the paper's published equations."]
    if training:
        lines = [
            f"Model {model} was fitted to {format_count(training['flights'], 'flight')} "
            f"on {format_count(training['routes'], 'route')}."
        ]
    choice = explanation["choices"][0]
    if (error_pct := choice["held_out_error_pct"].get(choice["predictor"])) is not None:
        lines[0] += (
            f" With every input given it uses {choice['predictor']}, "
            f"whose mean error on held-out routes was {error_pct:.1f}%."
        )
    for aircraft, fleet in _sort_fleets(explanation)[:1]:
        largest = max(fleet["clusters"], key=lambda cluster: cluster["rows"] or 0)
        contributions_pct = {
            term: fraction or 0.0 for term, fraction in largest["contributions_pct"].items() if term != "bias"
        }
        term = max(contributions_pct, key=lambda term: abs(contributions_pct[term]))
        lines.append(
            f"For aircraft type {aircraft}, {explanation['equations_of']} has "
            f"{format_count(len(fleet['clusters']), 'equation')}; "
            f"in {largest['name']}, {term} contributes most ({contributions_pct[term]:.0f}% of the fuel)."
        )
    return lines


def _build_model_sections(explanation: Result) -> list[Section]:
    fleets = _sort_fleets(explanation)
    sections = [_build_fleet_section(number, *fleet) for number, fleet in enumerate(fleets[:_MAX_FLEETS], 1)]
    if other_aircraft := [aircraft for aircraft, _ in fleets[_MAX_FLEETS:]]:
        sections.append(
            Section("Other aircraft", [f"`sild budget explain` also has {', '.join(other_aircraft)}."])
        )
    sensitivities = [
        [aircraft, name, change["step"], change["fuel_change_kg"], change["fuel_change_pct"]]
        for aircraft, sensitivity in explanation["sensitivities"].items()
        for name, change in sensitivity["inputs"].items()
    ]
    if sensitivities:
        header = ["Aircraft", "Input", "Raised by", "Fuel, kg", "Fuel, %"]
        sections.append(
            Section("What each input does to a median flight, in model mixed", [Table(header, sensitivities)])
        )
    return sections


def _build_fleet_section(number: int, aircraft: str, fleet: Result) -> Section:
    clusters = fleet["clusters"]
    terms = list(clusters[0]["coefficients"])
    contributions_pct = {
        cluster["name"]: [cluster["contributions_pct"][term] for term in terms]
        for cluster in clusters[:_MAX_CLUSTERS]
    }
    contributions = build_bar_chart(
        f"contributions-{number}",
        "Contributions to the fuel (Eq. 5)",
        "% of the fuel",
        terms,
        contributions_pct,
    )
    rows = [
        [cluster["name"], cluster["rows"], *(cluster["coefficients"][term] for term in terms)]
        for cluster in clusters
    ]
    parts: list[Plot | Table | str] = [
        contributions,
        Table(["Equation, in kg", "Rows", *terms], rows, digits=4),
    ]
    if fleet["projection"]:
        parts.insert(0, _plot_projection(number, fleet))
    else:
        parts.append("No clusters are stored for this aircraft, so there is no map of them.")
    return Section(f"Clusters and contributions, aircraft type {aircraft}", parts)


def _plot_projection(number: int, fleet: Result) -> Plot:
    projection = fleet["projection"]
    x, y, labels = (np.array(projection[name], float) for name in ("x", "y", "cluster"))
    groups = [("noise", np.isnan(labels), GRAY)]
    groups += [
        (cluster["name"], labels == index, get_color(index))
        for index, cluster in enumerate(fleet["clusters"])
    ]
    layers = [Series(name, x[rows], y[rows], color, "dots") for name, rows, color in groups if rows.any()]
    first, second = (
        Axis(f"component {index + 1} ({format_fixed(100 * fraction)}% of the variance)")
        for index, fraction in enumerate([*projection["variance_shares"], 0.0][:2])
    )
    return Plot(
        f"clusters-{number}", "Clusters in the first two principal components", first, second, layers, 400
    )
