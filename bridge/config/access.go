package config

// ServerTLS is the TLS of the bridge's listeners. The files are read again when they change.
type ServerTLS struct {
	// CertFile is the PEM certificate chain.
	CertFile string `json:"certFile,omitempty"`
	// KeyFile is its private key.
	KeyFile string `json:"keyFile,omitempty"`
	// ClientCAFile turns on mutual TLS: a certificate that these CAs signed identifies a caller.
	ClientCAFile string `json:"clientCaFile,omitempty"`
}

// Auth says who may call. With nothing set, everyone is anonymous.
type Auth struct {
	// APIKeys are bearer tokens, by name. The principal is key:NAME. An empty map admits nobody.
	APIKeys map[string]string `json:"apiKeys,omitempty"`
	// JWT accepts bearer tokens from an issuer. The principal is jwt:SUBJECT. In a file it may be a list of issuers, and the principal is then jwt:ISSUER#SUBJECT.
	JWT JWT `json:"jwt,omitzero"`
	// JWTList is that list. It takes the place of JWT.
	JWTList []JWT `json:"-"`
	// OIDC lets people sign in from any editor, at the company's identity provider. The principal is user:VALUE.
	OIDC OIDC `json:"oidc,omitzero"`
	// AllowAnonymous admits callers with no credentials, even beyond loopback.
	AllowAnonymous bool `json:"allowAnonymous,omitempty"`
	// PublicURL is the HTTP port's address as callers see it, for OAuth metadata. Default: from each request.
	PublicURL string `json:"publicUrl,omitempty"`
}

// JWT says which JSON Web Tokens to accept.
type JWT struct {
	// Issuer is the iss claim, and the authorization server whose metadata says where the keys are.
	Issuer string `json:"issuer,omitempty"`
	// Audience is the aud claim that a token must have, unless it has the bridge's public URL.
	Audience string `json:"audience,omitempty"`
	// JWKSURL is where the keys are, for an issuer that publishes no metadata.
	JWKSURL string `json:"jwksUrl,omitempty"`
	// ClientID is the bridge's own client at the issuer, with which it learns who has opened a sign-in link. Default: it registers one.
	ClientID string `json:"clientId,omitempty"`
	// ClientSecret proves it.
	ClientSecret string `json:"clientSecret,omitempty"`
	// Scopes are the scopes that MCP clients are told to ask for. Only a rule makes one required.
	Scopes []string `json:"scopes,omitempty"`
	// PrincipalClaim is the claim that names the caller. An email must be verified. Default sub.
	PrincipalClaim string `json:"principalClaim,omitempty"`
}

// OIDC names the company's OpenID Connect provider, and the bridge's client there.
type OIDC struct {
	// Issuer is the provider, as its metadata spells it.
	Issuer string `json:"issuer,omitempty"`
	// ClientID is the client that you registered for the bridge, with the redirect URL PUBLICURL/login/callback.
	ClientID string `json:"clientId,omitempty"`
	// ClientSecret proves it.
	ClientSecret string `json:"clientSecret,omitempty"`
	// Scopes are the scopes to ask for, besides openid and offline_access. Default: email and profile.
	Scopes []string `json:"scopes,omitempty"`
	// PrincipalClaim is the claim that names a person. An email must be verified. Default sub.
	PrincipalClaim string `json:"principalClaim,omitempty"`
}

// Rule grants something to some callers. A caller may do what any rule that matches
// it allows, less what any such rule denies. In every pattern, * matches any text.
type Rule struct {
	// Principals are patterns such as key:ci, user:*, jwt:*, cert:billing or anonymous. Default: everyone.
	Principals []string `json:"principals,omitempty"`
	// Claims must all be in the caller's token. A list, or the words of scope, must contain the value.
	Claims map[string]string `json:"claims,omitempty"`
	// Deny takes away what the rule names instead of granting it.
	Deny bool `json:"deny,omitempty"`
	// Servers are patterns of server names. Default: all.
	Servers []string `json:"servers,omitempty"`
	// Tools are patterns of tool names. A rule that names no tools, prompts, resources or events covers the whole server.
	Tools []string `json:"tools,omitempty"`
	// Prompts are patterns of prompt names.
	Prompts []string `json:"prompts,omitempty"`
	// Resources are patterns of resource URIs. Skills and their files are resources.
	Resources []string `json:"resources,omitempty"`
	// Events are patterns of event names. A rule for a whole server grants events only to callers who may use all its tools.
	Events []string `json:"events,omitempty"`
	// ReadOnly grants only the tools that state readOnlyHint: true.
	ReadOnly bool `json:"readOnly,omitempty"`
	// Admin also lets the callers list and cancel everyone's calls, sessions and tasks on the rule's servers. On all servers, it lets them list and revoke users.
	Admin bool `json:"admin,omitempty"`
}
