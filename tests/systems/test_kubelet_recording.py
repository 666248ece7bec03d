"""The recorder of the kubelet's facts, and those facts against a real kubelet."""

import os

import pytest
from kubelet_facts.from_binary import binary_facts
from kubelet_facts.from_source import Source
from kubelet_facts.tables import SOME_PATCHES, Facts, differences, recorded_facts, table_text
from record_kubelet import RECORDED, correct
from trees import plant

from confmerge._host.files import Files
from confmerge.systems._kubelet.builds import recorded_minors
from confmerge.systems._kubelet.installed import kubelet_build

# A made-up kubelet, in the shapes that the real source has.
SOURCE = {
    "/kubelet/config/v1beta1/types.go": """
type Mode string
const FastMode Mode = "Fast"
type KubeletConfiguration struct {
\tmetav1.TypeMeta `json:",inline"`
\t// Old int32 `json:"old"`
\tMode Mode `json:"mode,omitempty"`
\tWait *metav1.Duration `json:"wait,omitempty"`
\tSlots []Slot `json:"slots,omitempty"`
\tEvictionHard map[string]string `json:"evictionHard,omitempty"`
\tLogging Logging `json:"logging,omitempty"`
\tLater *int32 `json:"later,omitempty"`
}
type Slot struct {
\tSize int64 `json:"size"`
}
type Logging struct {
\tFormat string `json:"format"`
\tFlushFrequency time.Duration `json:"flushFrequency"`
}
""",
    "/kubernetes/pkg/kubelet/apis/config/v1beta1/defaults.go": """
var DefaultEvictionHard = map[string]string{
\t"memory.available": "1Mi",
}
func SetDefaults_KubeletConfiguration(obj *KubeletConfiguration) {
\tobj.Mode = v1beta1.FastMode
\tobj.Wait = &metav1.Duration{Duration: 90 * time.Second}
\tif gates.Enabled(features.Young) {
\t\tobj.Later = ptr.To[int32](7)
\t}
}
""",
    "/kubernetes/cmd/kubelet/app/options/options.go": """
\tfs.StringVar(&f.Folder, "folder", f.Folder, "See https://example.com")
\tfs.DurationVar(&c.Wait.Duration, "wait", c.Wait.Duration, "How long.")
""",
    "/kubernetes/pkg/features/kube_features.go": """
\tYoung featuregate.Feature = "Young"
\tOldName featuregate.Feature = "Grown"
\tOldName: {
\t\t{Version: version.MustParse("1.30"), Default: true, PreRelease: featuregate.Beta},
\t\t{Version: version.MustParse("1.35"), Default: true, PreRelease: featuregate.GA, LockToDefault: true},
\t},
\tYoung: {
\t\t{Version: version.MustParse("1.34"), Default: false, PreRelease: featuregate.Alpha},
\t\t{Version: version.MustParse("1.36"), Default: true, PreRelease: featuregate.Beta},
\t},
\tYoung: {OldName},
""",
}


@pytest.fixture
def real():
    if not os.environ.get("REAL_KUBELET"):
        pytest.skip("set REAL_KUBELET to a kubelet's binary")
    return os.environ["REAL_KUBELET"]


def test_facts_from_source(tmp_path):
    keys, flags, gates = Source(35, [plant(tmp_path, SOURCE)]).facts({})
    assert (keys["mode"], keys["wait"]) == (["string", '"Fast"'], ["duration", '"1m30s"'])
    assert (keys["slots"], keys["slots.size"], keys["later"]) == (["[table]"], ["int64"], ["int32"])
    assert keys["evictionHard"] == ["{string}", '{"memory.available":"1Mi"}']
    assert "old" not in keys
    assert (flags["--folder"], flags["--wait"]) == (["string"], ["duration", "wait"])
    assert (gates["Grown"], gates["Young"]) == (["on", "locked"], ["off", "alpha", "needs=Grown"])
    assert Source(36, [tmp_path]).facts({}).keys["later"] == ["int32", "7"]


def test_the_tables_are_as_the_recorder_writes_them():
    facts = {minor: recorded_facts(minor) for minor in recorded_minors()}
    for minor in facts:
        correct(facts[minor], minor)
    for table in Facts._fields:
        assert table_text(table, facts) == (RECORDED / f"{table}.txt").read_text("utf-8")


def test_the_tables_hold_what_a_real_kubelet_says(real):
    recorded = recorded_facts(kubelet_build(real, Files(), None).minor)
    _, facts = binary_facts(real, recorded)
    assert [row for row in differences(recorded, facts) if SOME_PATCHES not in (row[2] or [])] == []


def test_a_real_kubelet_corrects_wrong_tables(real):
    build = kubelet_build(real, Files(), None)
    locked = next(name for name, gate in build.gates.items() if gate.is_locked and gate.default)
    build.flags = {"--gone": build.flags["--max-pods"]}
    build.gates = {}
    flags, gates = (
        ["--gone", "--max-pods", "--fail-swap-on"],
        {locked: False, "Gone": True, "MemoryQoS": True},
    )
    settled = build.settled(flags, gates)
    assert settled.is_complete
    assert {name: flag.is_switch for name, flag in settled.flags.items()} == {flags[1]: False, flags[2]: True}
    assert {name: gate.is_locked for name, gate in settled.gates.items()} == {
        locked: True,
        "MemoryQoS": False,
    }
