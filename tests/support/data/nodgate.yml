# Every section of the configuration. ${NAME} reads the environment.
# Every section is optional except a policy with at least one approver.
server:
  host: 127.0.0.1
  port: 8080
  public_url: https://gate.example.com

database: sqlite:///nodgate.db        # or postgresql://user@host/nodgate
workflows: ./workflows                # a workflow's id is its file's stem
signing_keys: ["${NODGATE_SIGNING_KEY}"]   # the first signs and all verify; left out, one is generated beside the database

external_resume:                      # `hitlExternalResume` is accepted for this section, as Kibana spells it
  enabled: true
  token_ttl: 1h

directory:
  max_age: 30s                        # how old a platform's word on a person may be; 0s asks every time

slack:
  bot_token: ${SLACK_BOT_TOKEN}
  signing_secret: ${SLACK_SIGNING_SECRET}   # or app_token, for Socket Mode
  api_url: https://slack.com/api/

wecom:
  corp_id: ww00example00corp1
  agent_id: 1000002
  secret: ${WECOM_SECRET}
  token: ${WECOM_TOKEN}
  encoding_aes_key: ${WECOM_AES_KEY}
  api_url: https://qyapi.weixin.qq.com/cgi-bin/

people:                               # one person, however many accounts
  ann: {slack: U0ANN, wecom: Ann, roles: [admin]}
  bob: {slack: U0BOB, wecom: Bob, roles: [operator]}
  lina: {wecom: LiNa}

policies:
  default:                            # used by a gate that names none
    approvers: [ann, bob, lina]
    notify: ["slack:C0OPS", "wecom:approvers"]
  payments:
    approvers: [ann, bob, "slack-group:S0FINANCE", "wecom-tag:7"]
    quorum: 2
    valid_for: 2h
    notify: ["slack:approvers"]
    remind: {every: 4h}
    escalate: {after: 12h, to: [lina]}
  destructive:
    approvers: [ann, bob]
    notify: ["slack:C0OPS"]
    external_resume: false            # chat only announces; the decision needs a console sign-in

api_keys:
  report-agent: {key: "${AGENT_KEY}", scopes: [run, read]}
  bob-cli: {key: "${BOB_KEY}", person: bob, scopes: [run, read, decide, operate]}

connectors:                           # credentials live here, never in a workflow
  wecom-http: {type: wecom-webhook, url: "${WECOM_WEBHOOK_URL}"}
  inventory: {type: http, url: "https://stock.example.com", idempotent: true}
  shipping: {type: http, url: "https://ship.example.com"}
  payments:
    type: http
    url: https://pay.example.com
    headers: {Authorization: "Bearer ${PAY_TOKEN}"}
    requires_policy: payments         # no forward write through it without an approval under that policy

allowed_hosts: []                     # where an http step with no connector may go
