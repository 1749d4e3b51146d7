"""A whole MCP server in two gRPC methods.

Start it, and give an MCP host the command `mcp-grpc stdio --url grpc://127.0.0.1:50052`.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc

from mcpgrpc.v1 import tool_service_pb2 as pb
from mcpgrpc.v1 import tool_service_pb2_grpc
from mcpgrpc.v1.tool_pb2 import CallToolResult, Tool, ToolAnnotations

COUNT_WORDS = Tool(
    name="count_words",
    description="Counts the words in a text.",
    input_schema={"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
    annotations=ToolAnnotations(read_only_hint=True),
)


class Tools(tool_service_pb2_grpc.ToolServiceServicer):
    def ListTools(self, request: pb.ListToolsRequest, context: grpc.ServicerContext) -> pb.ListToolsResponse:
        return pb.ListToolsResponse(tools=[COUNT_WORDS])

    def CallTool(self, request: pb.CallToolRequest, context: grpc.ServicerContext) -> pb.CallToolResponse:
        if request.name != COUNT_WORDS.name:
            context.abort(grpc.StatusCode.NOT_FOUND, f"there is no tool {request.name!r}")
        # Arguments come as text where a Struct would round a number.
        arguments = json.loads(request.arguments_json) if request.arguments_json else dict(request.arguments.items())
        text = arguments.get("text")
        result = CallToolResult()
        if isinstance(text, str):
            result.content.add().text.text = f"{len(text.split())} words"
        else:  # a failed tool is a result, which the model gets to read
            result.is_error = True
            result.content.add().text.text = "text must be a string"
        return pb.CallToolResponse(result=result)


def main() -> None:
    host, _, port = (sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:50052").rpartition(":")
    server = grpc.server(ThreadPoolExecutor(max_workers=8))
    tool_service_pb2_grpc.add_ToolServiceServicer_to_server(Tools(), server)
    bound = server.add_insecure_port(f"{host}:{port}")
    server.start()
    print(f"listening on {host}:{bound}", flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    main()
