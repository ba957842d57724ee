"""Self-contained HTML reports: one layout, escaped text, figures inline."""

import base64
import io
from typing import TYPE_CHECKING, Any

import jinja2

from .wording import counted, percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
TUMOUR_COLOUR = "#d55e00"
NON_TUMOUR_COLOUR = "#0072b2"
UNCERTAIN_COLOUR = "#e69f00"
NEUTRAL_COLOUR = "#555555"
PALETTE = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00")


def new_figure(width_in: float = 8, height_in: float = 3.2) -> "Figure":
    """A figure that needs no display and shares no state with other threads."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width_in, height_in), dpi=110, layout="constrained")


def render(package: str, template: str, **values: Any) -> str:
    """Fill `templates/<template>` of `package`, which may extend "report.html".

    In a template, `<img src="{{ figure | inline }}">` embeds a figure.
    """
    loaders = [jinja2.PackageLoader(name) for name in (package, "margent.spectra")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"inline": _data_url, "counted": counted, "percent": percent}
    return environment.get_template(template).render(values)


def _data_url(figure: "Figure") -> str:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    png = io.BytesIO()
    FigureCanvasAgg(figure).print_png(png)  # `savefig` would draw it twice
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
