"""WeCom (企业微信), as a self-built app: template cards out, encrypted taps in."""
