version: v2
lint:
  use:
    - STANDARD
  except:
    # A name that two tools or properties share ends in a hash.
    - ENUM_PASCAL_CASE
    - ENUM_VALUE_PREFIX
    - ENUM_ZERO_VALUE_SUFFIX
    - MESSAGE_PASCAL_CASE
    - RPC_PASCAL_CASE
    # The unary and streaming forms of one call share a request.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
    - SERVICE_SUFFIX
breaking:
  use:
    - FILE
