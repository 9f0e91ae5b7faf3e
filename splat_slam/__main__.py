from splat_slam.cli.main import main

main()
