import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import io.github.mcpgrpc.v1.*;
import io.grpc.Channel;
import io.grpc.ClientInterceptors;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.Metadata;
import io.grpc.stub.ClientCallStreamObserver;
import io.grpc.stub.ClientResponseObserver;
import io.grpc.stub.MetadataUtils;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** Calls the demo server through a running bridge. */
public final class Client {
  public static void main(String[] args) {
    String address = System.getenv().getOrDefault("MCP_GRPC_ADDR", "127.0.0.1:50051");
    ManagedChannel connection =
        ManagedChannelBuilder.forTarget(address).usePlaintext().maxInboundMessageSize(129 << 20).build();
    Metadata headers = new Metadata();
    String key = System.getenv("MCP_GRPC_API_KEY");
    if (key != null) {
      headers.put(Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER), "Bearer " + key);
    }
    Channel channel = ClientInterceptors.intercept(connection, MetadataUtils.newAttachHeadersInterceptor(headers));
    try {
      var tools = ToolServiceGrpc.newBlockingStub(channel).withDeadlineAfter(1, TimeUnit.MINUTES);
      listTools(tools);
      readListChanged(ServerServiceGrpc.newBlockingStub(channel).withDeadlineAfter(1, TimeUnit.MINUTES));
      count(tools);
      book(ToolServiceGrpc.newStub(channel).withDeadlineAfter(1, TimeUnit.MINUTES));
    } finally {
      connection.shutdownNow();
    }
  }

  static void listTools(ToolServiceGrpc.ToolServiceBlockingStub tools) {
    List<String> names = new ArrayList<>();
    var request = ListToolsRequest.newBuilder().setServer("demo");
    do {
      ListToolsResponse page = tools.listTools(request.build());
      page.getToolsList().forEach(tool -> names.add(tool.getName()));
      request.setCursor(page.getNextCursor());
    } while (!request.getCursor().isEmpty());
    System.out.println("tools: " + String.join(" ", names));
  }

  static void readListChanged(ServerServiceGrpc.ServerServiceBlockingStub servers) {
    for (Server server : servers.listServers(ListServersRequest.getDefaultInstance()).getServersList()) {
      var found = servers.discover(DiscoverRequest.newBuilder().setServer(server.getName()).build()).getCapabilities();
      String state = "no tools";
      if (found.hasTools()) {
        // getListChanged alone would read "not stated" as false.
        state = found.getTools().hasListChanged() ? String.valueOf(found.getTools().getListChanged()) : "not stated";
      }
      System.out.println(server.getName() + " listChanged: " + state);
    }
  }

  static void count(ToolServiceGrpc.ToolServiceBlockingStub tools) {
    var call = CallToolRequest.newBuilder().setServer("demo").setName("count");
    call.setArgumentsJson("{\"to\": 3, \"delayMs\": 50}");
    tools.callToolStream(call.build()).forEachRemaining(event -> {
      if (event.hasProgress()) {
        System.out.printf("progress: %.0f/%.0f%n", event.getProgress().getProgress(), event.getProgress().getTotal());
      } else if (event.hasResult()) {
        show(event.getResult());
      }
    });
  }

  static void book(ToolServiceGrpc.ToolServiceStub tools) {
    var call = CallToolRequest.newBuilder().setServer("demo").setName("book").setArgumentsJson("{\"city\": \"Lisbon\"}");
    call.getContextBuilder().getCapabilitiesBuilder().getElicitationBuilder().setForm(Struct.getDefaultInstance());
    Booking booking = new Booking();
    tools.callToolInteractive(booking).onNext(CallToolInteractiveRequest.newBuilder().setCall(call).build());
    booking.done.join();
  }

  /** Answers the form of the tool "book": once wrongly, and then rightly. */
  static final class Booking implements ClientResponseObserver<CallToolInteractiveRequest, CallToolInteractiveResponse> {
    final CompletableFuture<Void> done = new CompletableFuture<>();
    private ClientCallStreamObserver<CallToolInteractiveRequest> steps;

    @Override
    public void beforeStart(ClientCallStreamObserver<CallToolInteractiveRequest> steps) {
      this.steps = steps;
    }

    @Override
    public void onNext(CallToolInteractiveResponse event) {
      switch (event.getEventCase()) {
        case QUESTION -> {
          System.out.println("question: " + event.getQuestion().getRequest().getElicit().getMessage());
          answer(event.getQuestion().getId(), 99); // too many
        }
        case REFUSED -> {
          System.out.println("refused: " + event.getRefused().getError().getViolations(0).getField());
          answer(event.getRefused().getId(), 3);
        }
        case RESULT -> show(event.getResult());
        default -> {}
      }
    }

    private void answer(String id, int seats) {
      var step = CallToolInteractiveRequest.newBuilder();
      var form = step.getAnswerBuilder().setId(id).getResponseBuilder().getElicitBuilder();
      form.setAction(ElicitAction.ELICIT_ACTION_ACCEPT).getContentBuilder()
          .putFields("name", Value.newBuilder().setStringValue("Ada").build())
          .putFields("seats", Value.newBuilder().setNumberValue(seats).build());
      steps.onNext(step.build());
    }

    @Override
    public void onError(Throwable error) {
      done.completeExceptionally(error);
    }

    @Override
    public void onCompleted() {
      done.complete(null);
    }
  }

  static void show(CallToolResult result) {
    result.getContentList().forEach(block -> System.out.println("result: " + block.getText().getText()));
  }
}
