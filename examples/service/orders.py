"""A plain gRPC service, which knows nothing of MCP. It needs grpcio and grpcio-tools.

Start it, and give an MCP host this command:

    mcp-grpc stdio --url grpc://127.0.0.1:50052 --method 'shop.v1.Orders/*' --descriptors examples/service
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import grpc

messages, services = grpc.protos_and_services("orders.proto")


class HasId(Protocol):
    id: int


class Orders:
    def __init__(self) -> None:
        self.orders: dict[int, HasId] = {}

    def PlaceOrder(self, order: HasId, context: grpc.ServicerContext) -> HasId:
        order.id = len(self.orders) + 1
        self.orders[order.id] = order
        return order

    def GetOrder(self, request: HasId, context: grpc.ServicerContext) -> HasId:
        if request.id not in self.orders:
            context.abort(grpc.StatusCode.NOT_FOUND, f"there is no order {request.id}")
        return self.orders[request.id]


def main() -> None:
    host, _, port = (sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:50052").rpartition(":")
    server = grpc.server(ThreadPoolExecutor(max_workers=1))
    services.add_OrdersServicer_to_server(Orders(), server)
    bound = server.add_insecure_port(f"{host}:{port}")
    server.start()
    print(f"listening on {host}:{bound}", flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    main()
