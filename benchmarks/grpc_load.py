"""Run by MLServer's own Python: prints the requests a second that its gRPC port answers."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
from mlserver.grpc import dataplane_pb2 as protocol

N_CONNECTIONS, SECONDS = 8, 4


def best_rate(address, rows):
    """The better of the protocol's two ways to send numbers. Each request is encoded once."""
    tensor = {"name": "X", "datatype": "FP64", "shape": rows.shape}
    forms = [
        {"inputs": [tensor], "raw_input_contents": [rows.tobytes()]},
        {"inputs": [tensor | {"contents": {"fp64_contents": rows.ravel().tolist()}}]},
    ]
    requests = [protocol.ModelInferRequest(model_name="m", **f).SerializeToString() for f in forms]
    infer = grpc.insecure_channel(address).unary_unary("/inference.GRPCInferenceService/ModelInfer")
    return max(rate(infer, request) for request in requests)


def rate(infer, request):
    infer(request)
    started = time.perf_counter()

    def count_answers(_):
        count = 0
        while time.perf_counter() - started < SECONDS:
            infer(request)
            count += 1
        return count

    with ThreadPoolExecutor(N_CONNECTIONS) as pool:
        return sum(pool.map(count_answers, range(N_CONNECTIONS))) / (time.perf_counter() - started)


if __name__ == "__main__":
    print(best_rate(sys.argv[1], np.array(json.load(sys.stdin))))
