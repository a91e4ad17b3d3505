"""The hand-made peer: FastAPI in front of ONNX Runtime, run in the folder of model.onnx."""

import numpy as np
import onnxruntime
from fastapi import FastAPI
from pydantic import BaseModel

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession("model.onnx", options)
app = FastAPI()


class Rows(BaseModel):
    X: list[list[float]]


class Predictions(BaseModel):
    predictions: list[int]


@app.post("/predict")
async def predict(rows: Rows) -> Predictions:
    (labels,) = session.run(["label"], {"X": np.array(rows.X, np.float32)})
    return Predictions(predictions=labels.tolist())
