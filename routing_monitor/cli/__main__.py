from routing_monitor.cli import main

main()
