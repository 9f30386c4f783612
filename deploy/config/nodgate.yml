# What both replicas in compose.yml read. Add your people, platforms and connectors.
server:
  host: 0.0.0.0
  public_url: http://127.0.0.1:8081 # make this your reverse proxy's address
database: postgresql://nodgate:${DATABASE_PASSWORD}@postgres/nodgate
signing_keys: ["${SIGNING_KEY}"]
people:
  ann: {roles: [admin]} # `nodgate password` prints the line that lets her sign in
policies:
  default: {approvers: [ann]}
api_keys:
  agent: {key: "${AGENT_KEY}", scopes: [run, read]}
  prometheus: {key: "${METRICS_KEY}", scopes: []} # reads /metrics, and nothing else
