"""The kinds of panel, their colours, and what both dashboards have in common."""

from dataclasses import dataclass
from typing import TypeVar

from grafana_foundation_sdk.builders import bargauge, prometheus, stat, timeseries
from grafana_foundation_sdk.builders import common as options
from grafana_foundation_sdk.builders import dashboard as build
from grafana_foundation_sdk.models import common, units
from grafana_foundation_sdk.models import dashboard as model

SOURCE = common.DataSourceRef(type_val="prometheus", uid="${datasource}")

ACT, WATCH, GOOD, PLAIN = "red", "orange", "green", "blue"
# A series of one of these names has the same colour in every panel. Red needs a person, orange needs
# watching, green is healthy, purple was given up, and grey is not in the recovery rate.
COLOURS = {
    "Tier A": ACT,
    "Tier B": WATCH,
    "Tier C": PLAIN,
    "recovered": GOOD,
    "fell_back": "super-light-green",
    "gave_up": "purple",
    "abandoned": "super-light-purple",
    "interrupted": "#6e7079",
    "reconnected": "#8e9099",
    "closed": "#b4b6bf",
}
# Any other series, such as a producer, takes a colour from the palette, which means nothing.
NAMED_BY = {"Tier {{tier}}": list(COLOURS)[:3], "{{outcome}}": list(COLOURS)[3:]}

Steps = list[tuple[float | None, str]]
Panel = TypeVar("Panel", stat.Panel, timeseries.Panel, bargauge.Panel)


@dataclass(frozen=True)
class About:
    """What every panel has."""

    title: str
    description: str
    unit: str
    width: int


def thresholds(steps: Steps) -> build.ThresholdsConfig:
    levels = [model.Threshold(value, colour) for value, colour in steps]
    return build.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(levels)


def described(panel: Panel, about: About, height: int) -> Panel:
    panel.title(about.title).description(about.description).unit(about.unit)
    return panel.datasource(SOURCE).span(about.width).height(height).min(0)


def now(expr: str, legend: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id("A").expr(expr).legend_format(legend).instant()


def latest() -> options.ReduceDataOptions:
    return options.ReduceDataOptions().calcs(["lastNotNull"]).values(False)


def number(about: About, expr: str, steps: Steps) -> stat.Panel:
    return (
        described(stat.Panel(), about, height=4)
        .with_target(now(expr, about.title))
        .reduce_options(latest())
        .graph_mode(common.BigValueGraphMode.NONE)
        .decimals(1 if about.unit == units.PercentUnit else 0)
        .thresholds(thresholds(steps))
        .no_value("n/a")
        # Grafana would paint a missing value in the first threshold's colour.
        .mappings(
            [
                model.SpecialValueMap(
                    model.DashboardSpecialValueMapOptions(
                        model.SpecialValueMatch.NULL_AND_NAN,
                        model.ValueMappingResult(text="n/a", color="text"),
                    )
                )
            ]
        )
    )


def bars(about: About, expr: str, legend: str, colour: str, empty: str) -> bargauge.Panel:
    return (
        described(bargauge.Panel(), about, height=8)
        .with_target(now(f"sort_desc({expr})", legend))
        # Without a display name, Grafana hides the label of a lone bar.
        .display_name(legend.replace("{{", "${__field.labels.").replace("}}", "}"))
        .reduce_options(latest())
        .orientation(common.VizOrientation.HORIZONTAL)
        .display_mode(common.BarGaugeDisplayMode.BASIC)
        .decimals(0)
        .thresholds(thresholds([(None, colour)]))
        .no_value(empty)
    )


def graph(about: About, queries: dict[str, str], stacked: bool = False) -> timeseries.Panel:
    """`queries` maps legends to expressions."""
    panel = (
        described(timeseries.Panel(), about, height=8)
        .color_scheme(build.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC))
        .fill_opacity(35 if stacked else 5)
        .legend(
            options.VizLegendOptions()
            .show_legend(True)
            .display_mode(common.LegendDisplayMode.LIST)
            .placement(common.LegendPlacement.BOTTOM)
        )
        .tooltip(
            options.VizTooltipOptions()
            .mode(common.TooltipDisplayMode.MULTI)
            .sort(common.SortOrder.DESCENDING)
        )
    )
    if stacked:
        panel.stacking(options.StackingConfig().mode(common.StackingMode.NORMAL))
    if about.unit == units.PercentUnit:
        panel.max(1)
    for index, (legend, expr) in enumerate(queries.items()):
        query = prometheus.Dataquery().ref_id(chr(ord("A") + index))
        panel.with_target(query.expr(expr).legend_format(legend).range())
        for name in NAMED_BY.get(legend, []):
            colour = model.FieldColor(model.FieldColorModeId.FIXED, COLOURS[name])
            panel.override_by_name(name, [model.DynamicConfigValue("color", colour)])
    return panel


def label_variable(name: str, selector: str) -> build.QueryVariable:
    return (
        build.QueryVariable(name)
        .label(name.capitalize())
        .datasource(SOURCE)
        .query(f"label_values({selector}, {name})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(".+")
        .current(model.VariableOption(selected=True, text="All", value="$__all"))
    )


def dashboard(name: str, description: str) -> build.Dashboard:
    return (
        build.Dashboard(f"faultgate / {name}")
        .uid(f"faultgate-{name.lower()}")
        .description(description)
        .tags(["faultgate"])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(
            build.DashboardLink("faultgate")
            .type(model.DashboardLinkType.DASHBOARDS)
            .tags(["faultgate"])
            .include_vars(True)
            .keep_time(True)
        )
        .with_variable(build.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(label_variable("lane", "faultgate_owner"))
    )
