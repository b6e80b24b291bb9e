"""Each demo incident yields its findings, and its healthy twin does not."""

from functools import cache

import pytest

from bloatscope.analysis.evidence.growth import forecast_overflow
from bloatscope.analysis.findings import KINDS, group_findings
from bloatscope.analysis.pipeline import analyse
from bloatscope.demo import build_incident_file
from bloatscope.trims import parse_trim
from ingest.reading import read_runs
from tests.support.findings import kinds, marked, of_kind

EXPECTED = {
    "old-address": "superseded-fact stale-use unused-tool oversized-result failed-attempt unused-retrieval",
    "forgotten-rule": "window-pressure lost-instructions lost-history orphan-tool-message repeated-action "
    "repeated-question",
    "vendor-payloads": "tool-budget spent-result",
    "filling-window": "window-pressure superseded-fact cache-break",
    "everything-up-front": "unused-tool unused-retrieval buried-evidence",
}


@cache
def incident(name, healthy=False):
    (run,) = read_runs(build_incident_file(name, healthy=healthy))
    return analyse(run)


@pytest.mark.parametrize("name", EXPECTED)
def test_an_incident_yields_its_findings(name):
    assert set(EXPECTED[name].split()) <= kinds(incident(name))


@pytest.mark.parametrize("name", EXPECTED)
def test_its_healthy_twin_yields_none_of_them(name):
    assert not set(EXPECTED[name].split()) & kinds(incident(name, healthy=True))


@pytest.mark.parametrize("name", EXPECTED)
def test_every_finding_has_evidence_and_lies_within_the_run(name):
    analysis = incident(name)
    for finding in analysis.findings:
        assert 1 <= finding.call <= finding.last_call <= len(analysis.run.calls)
        assert finding.evidence
        assert all(marked(analysis, mark) for mark in finding.evidence)


def test_the_old_address_run_opens_on_the_wrong_shipment():
    analysis = incident("old-address")
    first, second, *_ = group_findings(analysis.findings)
    assert (first.kind, second.kind, len(second.findings)) == ("stale-use", "superseded-fact", 2)
    assert "York" in first.findings[0].detail
    assert len(of_kind(analysis, "unused-tool")) == 17


def test_the_lost_rule_is_quoted_with_the_payment_that_broke_it():
    analysis = incident("forgotten-rule")
    (finding,) = of_kind(analysis, "lost-instructions")
    assert "€5,000" in marked(analysis, finding.evidence[0])
    assert "€5,000" in finding.detail
    assert "8000" in analysis.run.output(analysis.run.call(finding.replay_call))[-1].text


def test_the_overflow_is_forecast_from_early_on():
    analysis = incident("filling-window")
    assert "call 46 will not fit" in forecast_overflow(analysis.ledger, 5).sentence()
    assert "call 46 will not fit" in of_kind(analysis, "window-pressure")[0].detail


def test_reading_another_file_of_the_same_name_does_not_keep_an_old_read_in_use():
    assert len(of_kind(incident("filling-window"), "spent-result")) > 25


def test_two_hundred_schemas_make_one_line():
    (group,) = (
        group for group in group_findings(incident("everything-up-front").findings) if group.kind == "unused-tool"
    )
    assert group.headline == "196 tool schemas are sent and not used"


def test_every_kind_has_advice_and_names_a_trim_that_exists():
    for info in KINDS.values():
        assert info.advice
        assert info.trim is None or parse_trim(info.trim)
