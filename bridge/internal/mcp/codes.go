package mcp

// JSON-RPC error codes.
const (
	CodeParse              = -32700
	CodeInvalidRequest     = -32600
	CodeMethodNotFound     = -32601
	CodeInvalidParams      = -32602
	CodeInternal           = -32603
	CodeResourceNotFound   = -32002 // legacy only
	CodeHeaderMismatch     = -32020
	CodeMissingCapability  = -32021
	CodeUnsupportedVersion = -32022
	CodeNotFound           = -32023 // this and the next four came with events
	CodeForbidden          = -32024
	CodeResourceExhausted  = -32025
	CodeUnsupported        = -32026
	CodeCallbackEndpoint   = -32027
	CodeURLRequired        = -32042 // 2025-11-25 only
)
