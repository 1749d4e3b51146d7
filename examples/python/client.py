"""Calls the demo server through a running bridge."""

import os
import queue
from pathlib import Path

import grpc
from google.protobuf.struct_pb2 import Struct

from mcpgrpc.tools.demo.v1 import tools_pb2, tools_pb2_grpc
from mcpgrpc.v1 import server_pb2, server_pb2_grpc, tool_service_pb2_grpc
from mcpgrpc.v1 import tool_service_pb2 as pb
from mcpgrpc.v1.elicitation_pb2 import ELICIT_ACTION_ACCEPT

TIMEOUT = 60
SERVICE_CONFIG = Path(__file__).resolve().parents[2] / "bridge/client/service_config.json"
API_KEY = os.environ.get("MCP_GRPC_API_KEY")
AUTH = [("authorization", f"Bearer {API_KEY}")] if API_KEY else []


def list_tools(tools: tool_service_pb2_grpc.ToolServiceStub) -> None:
    names: list[str] = []
    request = pb.ListToolsRequest(server="demo")
    while True:
        page: pb.ListToolsResponse = tools.ListTools(request, timeout=TIMEOUT, metadata=AUTH)
        names += [tool.name for tool in page.tools]
        if not page.next_cursor:
            break
        request.cursor = page.next_cursor
    print("tools:", *names)


def read_list_changed(servers: server_pb2_grpc.ServerServiceStub) -> None:
    for server in servers.ListServers(server_pb2.ListServersRequest(), timeout=TIMEOUT, metadata=AUTH).servers:
        request = server_pb2.DiscoverRequest(server=server.name)
        found: server_pb2.DiscoverResponse = servers.Discover(request, timeout=TIMEOUT, metadata=AUTH)
        if not found.capabilities.HasField("tools"):
            state = "no tools"
        elif not found.capabilities.tools.HasField("list_changed"):  # reading it would give False
            state = "not stated"
        else:
            state = "true" if found.capabilities.tools.list_changed else "false"
        print(server.name, "listChanged:", state)


def count(tools: tool_service_pb2_grpc.ToolServiceStub) -> None:
    request = pb.CallToolRequest(server="demo", name="count", arguments={"to": 3, "delayMs": 50})
    event: pb.CallToolStreamResponse
    for event in tools.CallToolStream(request, timeout=TIMEOUT, metadata=AUTH):
        match event.WhichOneof("event"):
            case "progress":
                print(f"progress: {event.progress.progress:g}/{event.progress.total:g}")
            case "result":
                print("result:", event.result.content[0].text.text)


def answer(question_id: str, seats: int) -> pb.CallToolInteractiveRequest:
    step = pb.CallToolInteractiveRequest(answer=pb.Answer(id=question_id))
    step.answer.response.elicit.action = ELICIT_ACTION_ACCEPT
    step.answer.response.elicit.content.update({"name": "Ada", "seats": seats})
    return step


def book(tools: tool_service_pb2_grpc.ToolServiceStub) -> None:
    call = pb.CallToolRequest(server="demo", name="book", arguments={"city": "Lisbon"})
    call.context.capabilities.elicitation.form.CopyFrom(Struct())  # "I can show a form"
    steps: queue.SimpleQueue[pb.CallToolInteractiveRequest | None] = queue.SimpleQueue()
    steps.put(pb.CallToolInteractiveRequest(call=call))
    event: pb.CallToolInteractiveResponse
    try:
        for event in tools.CallToolInteractive(iter(steps.get, None), timeout=TIMEOUT, metadata=AUTH):
            match event.WhichOneof("event"):
                case "question":
                    print("question:", event.question.request.elicit.message)
                    steps.put(answer(event.question.id, seats=99))  # too many
                case "refused":
                    print("refused:", event.refused.error.violations[0].field)
                    steps.put(answer(event.refused.id, seats=3))
                case "result":
                    print("result:", event.result.content[0].text.text)
    finally:
        steps.put(None)


def add(demo: tools_pb2_grpc.ToolsStub) -> None:
    reply: tools_pb2.AddResponse = demo.Add(tools_pb2.AddRequest(a=2**53, b=1), timeout=TIMEOUT, metadata=AUTH)
    print("typed sum:", reply.output.sum)


def main() -> None:
    options = [("grpc.max_receive_message_length", 129 << 20), ("grpc.service_config", SERVICE_CONFIG.read_text())]
    with grpc.insecure_channel(os.environ.get("MCP_GRPC_ADDR", "127.0.0.1:50051"), options) as channel:
        tools = tool_service_pb2_grpc.ToolServiceStub(channel)
        list_tools(tools)
        read_list_changed(server_pb2_grpc.ServerServiceStub(channel))
        count(tools)
        book(tools)
        add(tools_pb2_grpc.ToolsStub(channel))


if __name__ == "__main__":
    main()
