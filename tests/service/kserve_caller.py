"""Run by KServe's own Python: prints what its client makes of a server's replies."""

import asyncio
import json
import sys

import numpy as np
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig


async def call(url, rows_by_model):
    client, predictions = InferenceRESTClient(RESTConfig(protocol="v2")), {}
    for model, rows in rows_by_model.items():
        for is_binary in (True, False):
            tensor = InferInput("input-0", list(np.shape(rows)), "FP64")
            tensor.set_data_from_numpy(np.array(rows, np.float64), binary_data=is_binary)
            request = InferRequest(model, [tensor], parameters={"binary_data_output": is_binary})
            output = (await client.infer(url, request, model)).outputs[0].as_numpy().tolist()
            predictions.setdefault(model, []).append(output)
    health = [
        await client.is_server_live(url),
        await client.is_server_ready(url),
        await client.is_model_ready(url, "xor"),
        await client.is_model_ready(url, "nobody"),
    ]
    print(json.dumps({"health": health, "predictions": predictions}, default=bytes.decode))


asyncio.run(call(sys.argv[1], json.load(sys.stdin)))
