"""The definition of each clustering method and its parameters, shared by the command and the GUI."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from segmentation.base.errors import InputError
from segmentation.base.parameters import Parameter

ParameterValues = Mapping[str, Any]
"""Values by parameter name. A missing value or None selects the default, which may be automatic."""


@dataclass(frozen=True)
class ChoiceParameter:
    """A parameter that takes one of several strings.

    Attributes:
        name: Key in `ParameterValues`, and the name of the command option.
        label: Label of the GUI control.
        options: Allowed values.
        help: Help text and tooltip.
    """

    name: str
    label: str
    options: tuple[str, ...]
    help: str

    def check_value(self, value: Any, display_name: str | None = None) -> None:
        """Raise `InputError` unless `value` is one of `options`.

        Args:
            value: Value to check.
            display_name: The parameter's name in the error message. Defaults to `name`.
        """
        if value not in self.options:
            raise InputError(
                f"{display_name or self.name} must be one of {', '.join(self.options)}, not {value!r}"
            )


@dataclass(frozen=True)
class BooleanParameter:
    """A parameter that is True or False.

    Attributes:
        name: Key in `ParameterValues`, and the name of the command option.
        label: Label of the GUI control.
        help: Help text and tooltip.
    """

    name: str
    label: str
    help: str

    def check_value(self, value: Any, display_name: str | None = None) -> None:
        """Raise `InputError` unless `value` is a bool.

        Args:
            value: Value to check.
            display_name: The parameter's name in the error message. Defaults to `name`.
        """
        if not isinstance(value, bool):
            raise InputError(f"{display_name or self.name} must be True or False, not {value!r}")


MethodParameter = Parameter | ChoiceParameter | BooleanParameter

BANDWIDTH = Parameter(
    "bandwidth",
    "Bandwidth",
    "",
    limits=(1e-150, 1e150),
    slider_range=(0.01, 2),
    help="How far each point looks around itself, in the columns' units, or in standard deviations if they "
    "are standardised. Raise it for fewer clusters.",
    decimals=3,
)
RADIUS = Parameter(
    "radius",
    "Radius",
    "",
    limits=BANDWIDTH.limits,
    slider_range=BANDWIDTH.slider_range,
    help="DBSCAN's eps: points this near are neighbours. Raise it for fewer clusters and fewer outliers.",
    decimals=3,
)
DISTANCE_PARAMETERS = BANDWIDTH, RADIUS
"""Their slider ranges are in multiples of `Dataset.spread`."""
CLUSTER_COUNT = Parameter(
    "clusters",
    "Clusters",
    "",
    limits=(1, 1000),
    slider_range=(1, 30),
    help="How many clusters to make. Left to itself, it is the count up to 12 with the best silhouette.",
    decimals=0,
)
NEIGHBOR_COUNT = Parameter(
    "neighbors",
    "Neighbours",
    "",
    limits=(1, 1000),
    slider_range=(2, 200),
    help="How many neighbours make a point's surroundings: for an adaptive bandwidth, for a core point of "
    "DBSCAN, or for the spectral graph. Raise it for smoother, fewer clusters.",
    decimals=0,
)
MAX_DISTANCE = Parameter(
    "max_distance",
    "Longest link",
    "×",
    limits=(0, 1_000_000),
    slider_range=(0.5, 10),
    help="The longest link from a point to its parent, in bandwidths. Raise it for fewer clusters.",
    decimals=2,
)
PENALTY = Parameter(
    "penalty",
    "Penalty",
    "×",
    limits=(0.001, 10_000),
    slider_range=(0.1, 100),
    help="What each cluster costs in affinity propagation, in median squared distances: the negative of its "
    "preference. Raise it for fewer clusters.",
    decimals=2,
)
DAMPING = Parameter(
    "damping",
    "Damping",
    "",
    limits=(0.5, 0.99),
    slider_range=(0.5, 0.99),
    help="How slowly affinity propagation changes its mind. Raise it if the method does not settle.",
    decimals=2,
)
BANDWIDTH_RULE = ChoiceParameter(
    "rule",
    "Auto rule",
    ("stable", "quantile", "median", "silverman", "likelihood", "silhouette"),
    "How the bandwidth is chosen when none is given. 'stable' takes the middle of a range of bandwidths that "
    "give the same clusters.",
)
KERNEL = ChoiceParameter(
    "kernel",
    "Kernel",
    ("gaussian", "epanechnikov", "flat"),
    "How a neighbour's pull falls with its distance.",
)
PARENT_RULE = ChoiceParameter(
    "parent",
    "Parent",
    ("nearest", "distance/density"),
    "Link to the nearest denser point, or to the one with the least distance over density.",
)
METRIC = ChoiceParameter(
    "metric", "Metric", ("euclidean", "manhattan", "cosine"), "How distances are measured."
)
SEARCH_STRATEGY = ChoiceParameter(
    "search",
    "Search",
    ("swap", "alternate"),
    "Swapping (FasterPAM) finds better medoids; alternating is quicker.",
)
INITIALIZATION = ChoiceParameter(
    "start", "Start", ("++", "random", "density", "kmeans"), "How the first medoids are chosen."
)
LINKAGE = ChoiceParameter(
    "linkage",
    "Linkage",
    ("ward", "average", "complete", "single"),
    "How far apart two clusters count as being.",
)
MERGE_VALLEYS = BooleanParameter(
    "merge_valleys",
    "Join across shallow valleys",
    "Join clusters that only a slight dip in density divides, which follows curved shapes.",
)
EXCLUDE_OUTLIERS = BooleanParameter(
    "outliers", "Leave outliers out", "Give unusually isolated points the label -1."
)
ADAPTIVE_BANDWIDTH = BooleanParameter(
    "adaptive",
    "Adaptive bandwidth",
    "Give each point a bandwidth of its own, from the distance to its neighbours.",
)


@dataclass(frozen=True, eq=False)
class ClusteringMethod:
    """A clustering method and its parameters.

    Attributes:
        name: Key in `METHODS`, and the value of the command's method option.
        label: Display name.
        help: One-sentence description.
        defaults: Default value of each parameter, the primary one first. None means automatic.
        max_row_count: Largest supported number of points, or None if unlimited.
    """

    name: str
    label: str
    help: str
    defaults: Mapping[MethodParameter, Any]
    max_row_count: int | None = None

    @property
    def primary_parameter(self) -> Parameter:
        """The parameter that has the most effect on the number of clusters."""
        parameter = next(iter(self.defaults))
        assert isinstance(parameter, Parameter)
        return parameter

    def apply_defaults(self, values: ParameterValues) -> dict[str, Any]:
        """Validate `values`, and return a value for every parameter.

        Args:
            values: Values that override the defaults.

        Raises:
            InputError: If a name is unknown or a value is invalid.
        """
        parameters = {parameter.name: parameter for parameter in self.defaults}
        for name, value in values.items():
            if name not in parameters:
                raise InputError(f"{self.name} has no setting {name!r}, only {', '.join(parameters)}")
            if value is not None:
                parameters[name].check_value(value)
        return {
            parameter.name: default if values.get(parameter.name) is None else values[parameter.name]
            for parameter, default in self.defaults.items()
        }

    def check_row_count(self, row_count: int) -> None:
        """Raise `InputError` if the table exceeds `max_row_count`.

        Args:
            row_count: Number of points to cluster.
        """
        if self.max_row_count and row_count > self.max_row_count:
            raise InputError(
                f"{self.label} takes up to {self.max_row_count:,} rows, and this table has {row_count:,}. "
                "The mode-seeking methods, k-medoids and k-means have no limit."
            )


_MODE_SEEKING_DEFAULTS: dict[MethodParameter, Any] = {
    BANDWIDTH_RULE: "stable",
    MERGE_VALLEYS: True,
    EXCLUDE_OUTLIERS: False,
}

METHODS = {
    method.name: method
    for method in (
        ClusteringMethod(
            "meanshift",
            "MeanShift",
            "Each point climbs to the mean of those around it, until it reaches a peak.",
            {
                BANDWIDTH: None,
                KERNEL: "gaussian",
                **_MODE_SEEKING_DEFAULTS,
                ADAPTIVE_BANDWIDTH: False,
                NEIGHBOR_COUNT: 50,
            },
        ),
        ClusteringMethod(
            "quickshift",
            "QuickShift",
            "Links each point to its nearest denser neighbour, and cuts the long links.",
            {BANDWIDTH: None, MAX_DISTANCE: 2.5, PARENT_RULE: "nearest", **_MODE_SEEKING_DEFAULTS},
        ),
        ClusteringMethod(
            "medoidshift",
            "MedoidShift",
            "Climbs like MeanShift, but steps only on real points.",
            {BANDWIDTH: None, METRIC: "euclidean", **_MODE_SEEKING_DEFAULTS},
        ),
        ClusteringMethod(
            "kmedoids",
            "k-medoids",
            "Chooses k real points as centres, with the least total distance to the rest.",
            {
                CLUSTER_COUNT: None,
                METRIC: "euclidean",
                SEARCH_STRATEGY: "swap",
                INITIALIZATION: "++",
                EXCLUDE_OUTLIERS: False,
            },
        ),
        ClusteringMethod(
            "kmeans", "k-means", "scikit-learn's k-means, with k-means++ starts.", {CLUSTER_COUNT: None}
        ),
        ClusteringMethod(
            "bisecting-kmeans",
            "Bisecting k-means",
            "scikit-learn's k-means that splits one cluster in two at a time.",
            {CLUSTER_COUNT: None},
        ),
        ClusteringMethod(
            "dbscan",
            "DBSCAN",
            "scikit-learn's DBSCAN: chains of dense points, with the rest as outliers.",
            {RADIUS: None, NEIGHBOR_COUNT: 5},
            max_row_count=200_000,
        ),
        ClusteringMethod(
            "spectral",
            "Spectral",
            "scikit-learn's spectral clustering, which cuts the graph of nearest neighbours.",
            {CLUSTER_COUNT: None, NEIGHBOR_COUNT: 10},
            max_row_count=10_000,
        ),
        ClusteringMethod(
            "affinity",
            "Affinity",
            "scikit-learn's affinity propagation, in which points elect exemplars.",
            {PENALTY: 5.0, DAMPING: 0.9},
            max_row_count=3000,
        ),
        ClusteringMethod(
            "agglomerative",
            "Agglomerative",
            "scikit-learn's hierarchical clustering, which joins the nearest clusters in turn.",
            {CLUSTER_COUNT: None, LINKAGE: "ward"},
            max_row_count=10_000,
        ),
    )
}
NATIVE_METHOD_NAMES = tuple(METHODS)[:4]
"""The methods that this package implements. The others come from scikit-learn."""
DEFAULT_METHOD_NAME = "meanshift"


def find_method(name: str) -> ClusteringMethod:
    """Return the method with this name.

    Args:
        name: A key of `METHODS`. Letter case, hyphens and spaces are ignored.

    Raises:
        InputError: If no method matches.
    """

    def normalize_name(text: str) -> str:
        return "".join(filter(str.isalpha, text)).lower()

    for method in METHODS.values():
        if normalize_name(name).removesuffix("propagation") == normalize_name(method.name):
            return method
    raise InputError(f"method must be one of {', '.join(METHODS)}, not {name!r}")
