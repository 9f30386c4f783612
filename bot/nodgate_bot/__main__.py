from nodgate_bot.cli import main

main()
