"""WeCom (企业微信), as a self-built app and a smart robot: template cards out, taps in."""
