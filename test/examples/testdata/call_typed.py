"""Calls typed methods through generated stubs, and prints each reply as a line of JSON.

Usage: call_typed.py ADDRESS '[{"Server": …, "Method": …, "Request": …}]'
"""

import importlib
import json
import sys

import grpc
from google.protobuf import json_format


def main(address: str, steps: list[dict[str, str]]) -> None:
    with grpc.insecure_channel(address) as channel:
        for step in steps:
            package = f"mcpgrpc.tools.{step['Server']}.v1"
            messages = importlib.import_module(f"{package}.tools_pb2")
            stub = importlib.import_module(f"{package}.tools_pb2_grpc").ToolsStub(channel)
            request = json_format.Parse(step["Request"], getattr(messages, step["Method"] + "Request")())
            reply = getattr(stub, step["Method"])(request, timeout=60)
            print(json.dumps(json_format.MessageToDict(reply), sort_keys=True))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
