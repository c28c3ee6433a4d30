from drivetrust.batch._cli import main

main()
