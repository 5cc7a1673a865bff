"""Sales figures as files."""

import shutil
from pathlib import Path
from tempfile import mkdtemp

from pydantic import Field

from surehand import Context, DateRange, Inject
from surehand.bundled._sales.databases import Databases
from surehand.bundled._sales.figures import Figures
from surehand.bundled._sales.settings import SalesSettings
from surehand.bundled._sales.trend import measure
from surehand.bundled._setup import not_set_up

from .page import page
from .workbook import workbook


class Report(Figures):
    """The files, and the figures in them."""

    report: Path = Field(description="An HTML page with the chart. It needs no other file.")
    workbook: Path = Field(description="An Excel workbook with the figures of each day.")


def run(
    context: Context,
    settings: Inject[SalesSettings],
    databases: Inject[Databases],
    period: DateRange | None = None,
    region: str | None = None,
    channel: str | None = None,
    product_line: str | None = None,
) -> Report:
    figures, days = measure(
        period, context, settings, databases, region=region, channel=channel, product_line=product_line
    )
    name = f"{'sample-' * figures.sample}sales-{figures.period.start}-to-{figures.period.end}"
    files = {f"{name}.html": page(figures, days).encode(), f"{name}.xlsx": workbook(figures, days)}
    try:
        report, book = _save(settings.report_folder.expanduser().absolute(), name, files)
    except OSError as error:
        cause = f"the report cannot be saved in {settings.report_folder} (SALES_REPORT_FOLDER): {error.strerror}"
        raise not_set_up(cause) from error
    return Report(**dict(figures), report=report, workbook=book)


def _save(home: Path, name: str, files: dict[str, bytes]) -> list[Path]:
    """In a new folder, so that no report overwrites another. All of the files are saved, or none."""
    home.mkdir(parents=True, exist_ok=True)
    folder = Path(mkdtemp(prefix=f"{name}-", dir=home))
    try:
        for file, content in files.items():
            (folder / file).write_bytes(content)
    except OSError:
        shutil.rmtree(folder)
        raise
    return [folder / file for file in files]
