# Included by cmake/before_packing.cmake.

# The versions that have module.register.
string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", nodejs (>= 18.19), nodejs (<< 19) | nodejs (>= 20.6)")
# Only builds need npm, and it brings hundreds of packages.
list(APPEND recommends npm)

# The build may have found a Node.js in a home folder, or one whose npm is not where Debian's is.
set_in_manifest(nodejs/runtime.json interpreter [["/usr/bin/node"]])
set_in_manifest(nodejs/runtime.json mounts [])
set_in_manifest(nodejs-builder/builder.json mounts [])
file(CREATE_LINK /usr/bin/node "${runtimes}/nodejs/bin/node" SYMBOLIC)
foreach(program IN ITEMS node npm npx)
  file(CREATE_LINK /usr/bin/${program} "${runtimes}/nodejs-builder/bin/${program}" SYMBOLIC)
endforeach()
