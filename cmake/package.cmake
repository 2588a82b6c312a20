# `cmake --install`, and the Debian package that `cpack` makes of it.

# The binary looks for its runtimes beside itself, so bin/ gets a link.
install(TARGETS troupe DESTINATION lib/troupe)
# Files of an earlier version's dependencies would still be imported.
install(CODE [[file(REMOVE_RECURSE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/troupe/runtimes")]])
install(DIRECTORY ${PROJECT_BINARY_DIR}/runtimes DESTINATION lib/troupe MESSAGE_NEVER
  PATTERN .fingerprint EXCLUDE PATTERN __pycache__ EXCLUDE
  REGEX "-builder/bin/[^/]+$" PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
install(FILES deploy/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME troupe.conf)
install(FILES deploy/systemd/troupe.socket DESTINATION lib/systemd/system)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/troupe)
install(DIRECTORY docs examples DESTINATION share/doc/troupe MESSAGE_NEVER
  PATTERN __pycache__ EXCLUDE PATTERN node_modules EXCLUDE)

install(CODE "
  set(troupe \"$<TARGET_FILE:troupe>\")
  set(source \"${PROJECT_SOURCE_DIR}\")")
install(SCRIPT cmake/install_generated.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_CONTACT "Troupe maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "serverless platform in one binary")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "\
Troupe runs Python, Node.js and shell functions for HTTP requests, timers and
queue messages. It takes the functions, resources and commands of Fission.")
set(CPACK_DEBIAN_PACKAGE_SECTION httpd)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_STRIP_FILES ON)
# So that the install scripts see the prefix that the files will have.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/before_packing.cmake)

# before_packing.cmake adds the libraries, and the packages that runtimes/*/debian.cmake name.
set(depends
  bubblewrap ca-certificates netbase tzdata
  # Every builder runs on Python, and the runtimes' compiled modules fit one version of it.
  "python3 (>= 3.11)" "python3 (<< 3.12)" python3-pip
  "systemd | systemd-standalone-sysusers | systemd-sysusers")
list(JOIN depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS lego) # For --acme-email.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++, make, python3-dev")

set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${PROJECT_SOURCE_DIR}/deploy/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
