"""The builders, which turn the source in SRC_PKG into the deployment in DEPLOY_PKG."""
