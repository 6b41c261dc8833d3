import re

import pytest
import yaml
from findings import Study, figure
from world import ROOT

import routing_monitor
from routing_monitor.schema.claims import Claim

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def block(page, language):
    return re.search(
        rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL
    )[1]


def test_the_api_example_runs(world):
    exec(block("api.md", "python"), {})
    assert (world.root / "bundle.zip").is_file()


def test_every_public_name_exists_and_is_documented():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    for name in routing_monitor.__all__:
        assert callable(getattr(routing_monitor, name))
        assert f"`{name}" in text


def test_the_example_claims_are_well_formed():
    assert all(map(Claim.model_validate, yaml.safe_load(block("gates-and-claims.md", "yaml"))["claims"]))


def test_the_readme_quotes_the_published_results():
    study, news = Study("sst2"), Study("ag-news")
    slices = [study.claims[id].estimate.value for id in ("on_news", "at_end", "when_short", "when_long")]
    expected = [
        *(figure(each.claims["separates"].estimate) for each in (study, news)),
        *map(figure, (min(slices), max(slices))),
        figure(study.costs["total_load"].wire_bits_per_token, 1),
        *(figure(study.claims[id].estimate) for id in ("smallest_rung", "evades_frozen")),
    ]
    table = re.search(r"(?ms)^\| Question.*?\n\n", PAGES[0].read_text(encoding="utf-8"))[0]
    assert re.findall(r"\d\.\d+", table) == expected


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
