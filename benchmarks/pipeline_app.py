"""The hand-made peer: FastAPI in front of the pipeline in pipeline.joblib."""

from typing import Any

import joblib
import pandas as pd
from fastapi import FastAPI
from pydantic import BaseModel

pipeline = joblib.load("pipeline.joblib")
takes_texts = not hasattr(pipeline, "feature_names_in_")
app = FastAPI()


class Rows(BaseModel):
    records: list[dict[str, Any]]


class Predictions(BaseModel):
    predictions: list[Any]


@app.post("/predict")
async def predict(rows: Rows) -> Predictions:
    X = [record["text"] for record in rows.records] if takes_texts else pd.DataFrame(rows.records)
    return Predictions(predictions=pipeline.predict(X).tolist())
