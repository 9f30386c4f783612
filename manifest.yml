# The Slack app, with callbacks. All three addresses must be the gateway's public one.
# Slack checks the events address, which passes only while the gateway is running.
_metadata:
  major_version: 1
  minor_version: 1

display_information:
  name: nodgate
  description: Approve or reject risky actions before they run
  background_color: "#10211d"

features:
  bot_user:
    display_name: nodgate
    always_online: false
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true # cards by direct message
    messages_tab_read_only_enabled: true
  slash_commands:
    - command: /approvals
      description: List the requests that are waiting for you, or start a workflow
      usage_hint: "[start [WORKFLOW]]"
      should_escape: true
      url: "https://gate.example.com/slack/events"

oauth_config:
  scopes:
    bot:
      - chat:write # post cards and redraw them
      - commands # /approvals
      - files:write # show a request's files, and text that is too long for a thread
      - users:read # refuse guests, bots and deactivated accounts
      - usergroups:read # policies that name a user group
      # When Slack's reply to a post is lost, these find the card, so that it is not posted twice.
      - channels:history
      - groups:history
      - im:history
      - im:write
      # The gateway works without these.
      - users:read.email # `nodgate people import` links one person's accounts by email
      - channels:read # the console names channels
      - groups:read

settings:
  interactivity:
    is_enabled: true
    request_url: "https://gate.example.com/slack/events"
  event_subscriptions:
    request_url: "https://gate.example.com/slack/events"
    bot_events:
      - app_home_opened
  org_deploy_enabled: false
  socket_mode_enabled: false
  token_rotation_enabled: false
