"""Whatever an Open Inference request holds, it is answered or refused, and never a fault of the server's."""

import random
from collections import Counter

import grpc
import pytest
from tritonclient.grpc import service_pb2

from tests.fuzzing import damaged, scaled
from tests.server import data, raw

SIZES = [0, 1, 1, 2, -1, data.WIDTH, 2**31, 2**63 - 1]
NAMES = ["scope", "labels", "unseen_bias", "false_reject_rate", "min_version", "classification"]
WORDS = ["", "all", "[]", '["a"]', r'["\ud800"]', r'["\u0000"]', "[1]", "[" * 2000, "nan", "1e999", "²", "9" * 4000]
VALUES = [{"bool_param": True}, {"uint64_param": 2**64 - 1}, {"double_param": float("nan")}, {}]
VALUES += [*({"int64_param": size} for size in SIZES), *({"string_param": word} for word in WORDS)]


def in_bytes(item):
    return len(item).to_bytes(4, "little") + item


@pytest.mark.sqlite_only
def test_odd_requests(server, trained, text_classifier, image_classifier):
    chance, codes = random.Random(0), Counter()
    infer = server.channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
    good = [
        (trained(), "features", "FP32", [1, data.WIDTH], data.ROWS[0].astype("<f4").tobytes()),
        (trained(), "features", "FP64", [data.WIDTH], data.ROWS[0].astype("<f8").tobytes()),
        (text_classifier, "texts", "BYTES", [1], in_bytes(b"hello")),
        (image_classifier, "images", "BYTES", [1, 1], in_bytes(raw.picture("red"))),
    ]

    def rarely(usual, odd):
        return odd if chance.random() < 0.15 else usual

    def parameters():
        return {name: chance.choice(VALUES) for name in chance.sample(NAMES, chance.choice([0, 1, 1, 2]))}

    for _ in range(scaled(300)):
        model, name, datatype, shape, content = map(rarely, chance.choice(good), chance.choice(good))
        shape, content = rarely((shape, content), ([0, *shape[1:]], b""))
        shape = rarely(shape, chance.choices(SIZES, k=chance.randint(0, 3)))
        request = service_pb2.ModelInferRequest(
            model_name=model,
            model_version=rarely("", chance.choice(WORDS)),
            inputs=[{"name": name, "datatype": datatype, "shape": shape}],
            raw_input_contents=rarely([rarely(content, damaged(chance, content))], []),
            parameters=parameters(),
            outputs=rarely([], [{"name": chance.choice(["probabilities", "rejected"]), "parameters": parameters()}]),
        )
        try:
            infer(request.SerializeToString())
            codes["OK"] += 1
        except grpc.RpcError as error:
            assert error.code().name not in ("INTERNAL", "UNKNOWN"), request
            codes[error.code().name] += 1
    assert min(codes["OK"], codes["INVALID_ARGUMENT"]) > 20
