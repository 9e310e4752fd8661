"""Hold the engines of `rocpmc check` against the labelled launches of the reference corpus.

usage: engines.py ROCPMC CORPUS [ENGINE...]

A launch that the CPU engine has checked in an engine's place counts for nothing but "no probes".
"""

import json
import os
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

ENGINES = ["record-replay", "sampled", "inline-shadow", "supercollider"]
TARGETS = {"gfx942", "gfx950", "gfx1201", "gfx1250"}
Json = dict[str, Any]


def check(rocpmc: str, corpus: Path, engine: str, launch: Json) -> Json:
    command = [rocpmc, "check", str(corpus / launch["file"]), "--format=json", f"--engine={engine}"]
    for key in ("kernel", "arch", "workgroups", "workgroup_size", "dynamic_lds", "args"):
        values = launch[key] if isinstance(launch[key], list) else [launch[key]]
        if values:
            command.append(f"--{key.replace('_', '-')}={','.join(map(str, values))}")
    run = subprocess.run(command, check=False, capture_output=True, text=True)
    if not run.stdout:
        sys.exit(f"{' '.join(command)}: {run.stderr}")
    return {**json.loads(run.stdout)["kernels"][0], "label": launch, "command": " ".join(command)}


def summarize(engine: str, checks: list[Json]) -> str:
    probed = [it for it in checks if not it["engine"]["refusal"]]
    racy = [it for it in probed if it["label"]["expect"] == "race"]
    clean = [it for it in probed if it["label"]["expect"] != "race"]
    alarms = [it for it in clean if it["verdict"] == "race"]
    changed = [it for it in clean if not it["engine"]["results_equal"]]
    for wrong in alarms + changed:
        print(wrong["command"], file=sys.stderr)
    found = sum(it["verdict"] == "race" for it in racy)
    ratios = [it["coverage"]["steps"] / it["engine"]["plain_steps"] for it in clean]
    return (
        f"{engine}: {found} of {len(racy)} races; of {len(clean)} clean launches, "
        f"{len(alarms)} false alarms and {len(changed)} changed results; "
        f"median instructions {statistics.median(ratios):.2f}x; "
        f"{len(checks) - len(probed)} with no probes"
    )


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    rocpmc, corpus = sys.argv[1], Path(sys.argv[2])
    launches = [
        it for it in json.loads((corpus / "launches.json").read_text()) if it["arch"] in TARGETS
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for engine in sys.argv[3:] or ENGINES:
            checks = list(pool.map(partial(check, rocpmc, corpus, engine), launches))
            print(summarize(engine, checks), flush=True)


if __name__ == "__main__":
    main()
