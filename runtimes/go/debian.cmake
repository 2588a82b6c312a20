# Included by cmake/before_packing.cmake.

# Only Go builds need it, and a release in /usr/local/go is usually newer.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS golang-go)

# The build may have found a Go in a home folder.
set_in_manifest(go-builder/builder.json mounts [])
file(READ "${CMAKE_CURRENT_LIST_DIR}/build_go/goroots" goroots)
file(WRITE "${runtimes}/go-builder/goroots" "${goroots}")
