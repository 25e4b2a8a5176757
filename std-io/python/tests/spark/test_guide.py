"""The code of docs/analysis.md, on the example firmware's log."""

import re
import subprocess
from pathlib import Path

import matplotlib

ROOT = Path(__file__).parents[4]


def test_the_guide_runs(spark, silt, tmp_path, monkeypatch):
    import siltlog._native

    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    # Cargo puts the example's programs beside the extension.
    subprocess.run([Path(siltlog._native.__file__).resolve().with_name("station")], check=True)
    log = Path("station.silt").read_bytes()
    Path("fleet/again").mkdir(parents=True)
    Path("fleet/cut.silt").write_bytes(log[: len(log) // 2])
    Path("fleet/again/whole.silt").write_bytes(log)

    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/analysis.md").read_text(), re.S):
        exec(block, names)
    [(device, samples, worst)] = names["shocks"].itertuples(index=False)
    assert (device, samples) == ("station-7", 6000) and 0.2 < worst < 0.5
    assert len(names["by_device"]) == 19 and Path("temperature.png").read_bytes()[1:4] == b"PNG"
    assert "pyspark" in " ".join(str(type(value)) for value in names.values())
