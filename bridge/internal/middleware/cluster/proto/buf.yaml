# A module apart from the contract, which it is no part of.
version: v2
lint:
  use:
    - STANDARD
  ignore_only:
    # A chunk is the same in both directions.
    RPC_REQUEST_RESPONSE_UNIQUE: &channel
      - mcpgrpc/internal/cluster/v1/channel.proto
    RPC_REQUEST_STANDARD_NAME: *channel
    RPC_RESPONSE_STANDARD_NAME: *channel
breaking:
  use:
    - WIRE
