# The REST routes. They are declared here and not as options, so that the proto
# files import nothing but protobuf's well-known types.
type: google.api.Service
config_version: 3

http:
  rules:
    - selector: mcpgrpc.v1.ServerService.ListServers
      get: /v1/servers
    - selector: mcpgrpc.v1.ServerService.Discover
      get: /v1/servers/{server}
    - selector: mcpgrpc.v1.ToolService.ListTools
      get: /v1/servers/{server}/tools
      additional_bindings:
        - post: /v1/servers/{server}/tools:list
          body: "*"
    - selector: mcpgrpc.v1.ToolService.GetTool
      get: /v1/servers/{server}/tools/{name}
    - selector: mcpgrpc.v1.ToolService.WatchTools
      get: /v1/servers/{server}/tools:watch
    - selector: mcpgrpc.v1.ToolService.CallTool
      post: /v1/servers/{server}/tools/{name}:call
      body: "*"
    - selector: mcpgrpc.v1.ToolService.CallToolStream
      post: /v1/servers/{server}/tools/{name}:stream
      body: "*"
    - selector: mcpgrpc.v1.ResourceService.ListResources
      get: /v1/servers/{server}/resources
    - selector: mcpgrpc.v1.ResourceService.ListResourceTemplates
      get: /v1/servers/{server}/resourceTemplates
    - selector: mcpgrpc.v1.ResourceService.ReadResource
      post: /v1/servers/{server}/resources:read
      body: "*"
      additional_bindings:
        - get: /v1/servers/{server}/resources:read
    - selector: mcpgrpc.v1.ResourceService.ReadResourceStream
      post: /v1/servers/{server}/resources:stream
      body: "*"
    - selector: mcpgrpc.v1.PromptService.ListPrompts
      get: /v1/servers/{server}/prompts
    - selector: mcpgrpc.v1.PromptService.GetPrompt
      post: /v1/servers/{server}/prompts/{name}:get
      body: "*"
    - selector: mcpgrpc.v1.PromptService.GetPromptStream
      post: /v1/servers/{server}/prompts/{name}:stream
      body: "*"
    - selector: mcpgrpc.v1.CompletionService.Complete
      post: /v1/servers/{server}/completions:complete
      body: "*"
    - selector: mcpgrpc.v1.TaskService.GetTask
      get: /v1/servers/{server}/tasks/{task_id}
    - selector: mcpgrpc.v1.TaskService.UpdateTask
      post: /v1/servers/{server}/tasks/{task_id}:update
      body: "*"
    - selector: mcpgrpc.v1.TaskService.CancelTask
      post: /v1/servers/{server}/tasks/{task_id}:cancel
      body: "*"
    - selector: mcpgrpc.v1.TaskService.WatchTask
      get: /v1/servers/{server}/tasks/{task_id}:watch
    - selector: mcpgrpc.v1.SessionService.CreateSession
      post: /v1/servers/{server}/sessions
      body: "*"
      additional_bindings:
        - post: /v1/sessions
          body: "*"
    - selector: mcpgrpc.v1.SessionService.WatchSession
      get: /v1/sessions/{session_id}:watch
    - selector: mcpgrpc.v1.SessionService.CloseSession
      delete: /v1/sessions/{session_id}
    - selector: mcpgrpc.v1.ActivityService.ListActivity
      get: /v1/activity
    - selector: mcpgrpc.v1.ActivityService.CancelActivity
      post: /v1/activity/{id}:cancel
      body: "*"
    - selector: mcpgrpc.v1.UserService.GetIssuer
      get: /v1/issuer
    - selector: mcpgrpc.v1.UserService.ListUsers
      get: /v1/users
    - selector: mcpgrpc.v1.UserService.RevokeUser
      post: /v1/users:revoke
      body: "*"
    - selector: mcpgrpc.v1.SubscriptionService.Listen
      post: /v1/servers/{server}/subscriptions:listen
      body: "*"
      additional_bindings:
        - get: /v1/servers/{server}/subscriptions:listen
    - selector: mcpgrpc.v1.SkillService.ListSkills
      get: /v1/servers/{server}/skills
    - selector: mcpgrpc.v1.SkillService.GetSkill
      get: /v1/servers/{server}/skills:get
    - selector: mcpgrpc.v1.SkillService.ReadDirectory
      get: /v1/servers/{server}/skills:readDirectory
    - selector: mcpgrpc.v1.EventService.ListEvents
      get: /v1/servers/{server}/events
    - selector: mcpgrpc.v1.EventService.PollEvents
      post: /v1/servers/{server}/events/{name}:poll
      body: "*"
    - selector: mcpgrpc.v1.EventService.StreamEvents
      post: /v1/servers/{server}/events/{name}:watch
      body: "*"
      additional_bindings:
        - get: /v1/servers/{server}/events/{name}:watch
    - selector: mcpgrpc.v1.EventService.SubscribeEvents
      post: /v1/servers/{server}/events/{name}:subscribe
      body: "*"
    - selector: mcpgrpc.v1.EventService.UnsubscribeEvents
      post: /v1/servers/{server}/events/{name}:unsubscribe
      body: "*"
