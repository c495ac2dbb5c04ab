"""CPU seconds of `sourcevet train` and `predict`, beside scripts that use boosted trees alone.

python benchmarks/train_and_predict.py [ROWS ...]
"""

import os
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd

FIT = """
import joblib, pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier as Trees
rows = pd.read_parquet("rows.parquet")
joblib.dump(Trees().fit(rows.filter(like="x"), rows["label"]), "trees.joblib")
"""
APPLY = """
import joblib, pandas as pd
rows = pd.read_parquet("rows.parquet")
rows["prediction"] = joblib.load("trees.joblib").predict(rows.filter(like="x"))
rows.to_parquet("theirs.parquet")
"""
TRAIN = "train rows.parquet --label label --source source --out ours.model"
PREDICT = "predict ours.model rows.parquet --out ours.parquet"


def table(size: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(size, 20))).add_prefix("x")
    score = rows["x0"] * rows["x1"] + np.sin(2 * rows["x2"]) + 0.3 * rng.normal(size=size)
    source = rng.integers(0, 10, size)
    return rows.assign(source=source, label=np.where((score > 0) ^ (source < 2), "yes", "no"))


def seconds(folder: str, *arguments: str) -> float:
    before = os.times()
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def main() -> None:
    print("| Rows | train | Trees, unvetted | predict | Trees |\n|--:|--:|--:|--:|--:|")
    for size in map(int, sys.argv[1:] or ["2000", "200000"]):
        with tempfile.TemporaryDirectory() as folder:
            table(size).to_parquet(f"{folder}/rows.parquet")
            ours = [["-m", "sourcevet", *line.split()] for line in (TRAIN, PREDICT)]
            runs = [ours[0], ["-c", FIT], ours[1], ["-c", APPLY]]
            print(f"| {size:,} |", *(f"{seconds(folder, *each):.1f} |" for each in runs))


if __name__ == "__main__":
    main()
