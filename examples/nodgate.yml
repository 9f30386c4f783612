# yaml-language-server: $schema=../schemas/config.schema.json
# A gateway with no chat platform: people decide through the API. ${NAME} reads the environment.
# Every key is described in ../docs/reference/configuration.md. The people and addresses are made up.
workflows: ./workflows # a workflow's id is its file's name without the ending

people:
  maya: {roles: [operator]}

policies: # who may answer a gate
  default: {approvers: [maya]}
  payments: {approvers: [maya], valid_for: 2h}
  on-call: {approvers: [maya]}

api_keys:
  agent: {key: "${AGENT_KEY}", scopes: [run, read]} # asks, and cannot decide
  maya: {key: "${MAYA_KEY}", person: maya, scopes: [read, decide, operate]}

# Point these at your own systems. `classify-ticket` needs none of them.
connectors:
  team-group: {type: wecom-webhook, url: "https://group.example/webhook/send"}
  fleet: {url: "https://fleet.example"}
  inventory: {url: "https://stock.example", idempotent: true} # honours Idempotency-Key, so a resend is safe
  shipping: {url: "https://shipping.example"}
  payments: {url: "https://payments.example", requires_policy: [payments]}
