"""The Feishu approval bridge. It runs apart from the gateway, and knows only its events and its signed route."""
