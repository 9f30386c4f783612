slack: {bot_token: "${SLACK_BOT_TOKEN}", signing_secret: "${SLACK_SIGNING_SECRET}"}
wecom: {corp_id: ww0123456789abcdef, agent_id: 1000002, secret: "${S}", token: "${T}", encoding_aes_key: "${K}"}
feishu: {app_id: cli_1, app_secret: "${F}"}
people:
  ann: {slack: U0ANN}
  bob: {slack: U0BOB}
  cat: {slack: U0CAT}
  李娜: {wecom: LiNa, feishu: ou_lina}
policies:
  default:
    approvers: [ann, bob]
    escalate: {after: 2h, to: [cat]}
    amount: "${{ inputs.cents }}"
    approval_limits: {ann: 5000}
    budget: {amount: 20000, per: 1d}
  large:
    stages:
      - approvers: [ann, bob]
      - approvers: ["slack-group:S0FIN", "wecom-department:3"]
  release: {approvers: [cat]}
  notice: {approvers: ["feishu-department:od-sales"], notify: ["feishu:oc_sales"]}
routing:
  - {when: "inputs.cents: * and inputs.cents > 10000", policy: large}
starters:
  refund: [ann]
api_keys:
  agent: {key: "${AGENT_KEY}", scopes: [run, read]}
  other: {key: "${OTHER_KEY}", scopes: [run]}
connectors:
  payments: {url: "https://payments.example"}
