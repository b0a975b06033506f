"""The servers. Every login is fuzzing, with the password fuzzing."""

from .server import ON_DEBIAN_12, Recipe, Server

# For servers that insist on an account which only installing their package would create.
OWN_ACCOUNTS = (
    ("LD_PRELOAD", "libnss_wrapper.so"),
    ("NSS_WRAPPER_PASSWD", "$dir/passwd"),
    ("NSS_WRAPPER_GROUP", "$dir/group"),
    ("NSS_WRAPPER_DISABLE_DEEPBIND", "1"),  # which ASan refuses
)

POSTGRES_VERSION = 15 if ON_DEBIAN_12 else 17
POSTGRES_BIN = f"usr/lib/postgresql/{POSTGRES_VERSION}/bin"

ONLY_DHCP = "-k -C /dev/null --port=0 --dhcp-leasefile=$dir/leases --log-facility=-"

CATALOG = (
    Server(
        name="dnsmasq",
        port="udp:5353",
        packages=("dnsmasq-base",),
        program="usr/sbin/dnsmasq",
        args="-k -C $dir/dnsmasq.conf",
        recipe=Recipe(
            package="dnsmasq",
            configure="true",
            make='make CC="$CC" CFLAGS="$CFLAGS" LDFLAGS="$CFLAGS"',
            product="src/dnsmasq",
        ),
    ),
    Server(
        name="mosquitto",
        port="tcp:1883",
        packages=("mosquitto",),
        program="usr/sbin/mosquitto",
        args="-c $dir/mosquitto.conf",
        recipe=Recipe(
            package="mosquitto",
            configure="cmake -B out -DDOCUMENTATION=OFF -DWITH_CJSON=OFF -DWITH_CLIENTS=OFF"
            " -DWITH_APPS=OFF -DWITH_PLUGINS=OFF"
            + " -DWITH_TLS=OFF" * ON_DEBIAN_12,  # 2.0.21 does not compile without TLS
            make="make -C out mosquitto",
            product="out/src/mosquitto",
        ),
    ),
    Server(
        name="proftpd",
        port="tcp:2121",
        packages=("proftpd-core",),
        program="usr/sbin/proftpd",
        args="-n -c $dir/proftpd.conf",
        setup="chmod 600 passwd",
        recipe=Recipe(
            package="proftpd-dfsg",
            configure="./configure --disable-auth-pam --disable-cap --disable-ncurses"
            " --disable-curses --disable-sodium --disable-strip LIBS=-lcrypt",
            make="make proftpd",
            product="proftpd",
        ),
    ),
    Server(
        name="lighttpd",
        port="tcp:8080",
        packages=("lighttpd", "lighttpd-mod-webdav"),
        program="usr/sbin/lighttpd",
        args="-D -m $unpacked/usr/lib/lighttpd -f $dir/lighttpd.conf",
    ),
    Server(
        name="coap",
        port="udp:5683",
        packages=("libcoap3-bin",),
        program="usr/bin/coap-server-notls",
        args="-A 127.0.0.1 -d 10",
    ),
    Server(
        name="openssl",
        port="tcp:4433",
        packages=("openssl",),
        program="usr/bin/openssl",
        args="s_server -accept 127.0.0.1:4433 -cert $dir/cert.pem -key $dir/key.pem -rev",
        setup="openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -days 36500"
        " -keyout key.pem -out cert.pem",
    ),
    Server(
        name="exim",
        port="tcp:2525",
        packages=("exim4-daemon-light",),
        program="usr/sbin/exim4",
        args="-C $dir/exim.conf -bdf",
        env=OWN_ACCOUNTS,
        setup="mkdir -p home; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        " -subj /CN=localhost -days 36500 -keyout key.pem -out cert.pem; cat key.pem >>cert.pem",
    ),
    Server(
        name="memcached",
        port="tcp:11211",
        packages=("memcached",),
        program="usr/bin/memcached",
        args="-l 127.0.0.1 -u $user",
    ),
    Server(
        name="redis",
        port="tcp:6379",
        packages=("redis-server", "redis-tools"),
        program="usr/bin/redis-server",
        args="--bind 127.0.0.1 --dir $dir",
    ),
    Server(
        name="nginx",
        port="tcp:8080",
        packages=("nginx",),
        program="usr/sbin/nginx",
        args="-e stderr -p $dir -c $dir/nginx.conf",
    ),
    Server(  # with a master and two workers
        name="nginx-pool",
        port="tcp:8080",
        packages=("nginx",),
        program="usr/sbin/nginx",
        args="-e stderr -p $dir -c $dir/nginx.conf",
        setup="sed -i 's/master_process off/worker_processes 2/' nginx.conf",
    ),
    Server(
        name="busybox-httpd",
        port="tcp:8080",
        packages=("busybox",),
        program="usr/share/doc/busybox",
        args="httpd -f -p 127.0.0.1:8080 -h $dir/home",
        launcher="busybox",
        setup="chmod +x home/cgi-bin/echo;"
        " cp $unpacked/usr/bin/busybox . || cp $unpacked/bin/busybox .",  # Debian 13 and 12
    ),
    Server(
        name="dropbear",
        port="tcp:2222",
        packages=("dropbear-bin",),
        program="usr/sbin/dropbear",
        args="-F -E -r $dir/key -P $dir/pid -p 127.0.0.1:2222",
        env=OWN_ACCOUNTS,
        setup="[ -e key ] || $unpacked/usr/bin/dropbearkey -t ed25519 -f key",
    ),
    Server(  # only root can start it
        name="pure-ftpd",
        port="tcp:2121",
        packages=("pure-ftpd", "pure-ftpd-common"),
        program="usr/sbin/pure-ftpd",
        args="-H -f none -g $dir/pid -S 127.0.0.1,2121 -l puredb:$dir/users.pdb",
        setup="$unpacked/usr/bin/pure-pw mkdb users.pdb -f users",
    ),
    Server(
        name="vsftpd",
        port="tcp:2121",
        packages=("vsftpd",),
        program="usr/sbin/vsftpd",
        args="$dir/vsftpd.conf",
        env=OWN_ACCOUNTS,
        setup="mkdir -p empty",
    ),
    Server(  # root can start it only where /run/sshd exists
        name="sshd",
        port="tcp:2222",
        packages=("openssh-server",),
        program="usr/sbin/sshd",
        args="-D -e -f $dir/sshd_config",
        env=OWN_ACCOUNTS,
        setup="[ -e key ] || ssh-keygen -t ed25519 -N '' -f key",
    ),
    Server(
        name="proftpd-sftp",
        port="tcp:2222",
        packages=("proftpd-core", "proftpd-mod-crypto"),
        program="usr/sbin/proftpd",
        args="-n -c $dir/proftpd.conf",
        setup="mkdir -p home; chmod 600 passwd;"
        " [ -e key ] || ssh-keygen -t ecdsa -m PEM -N '' -f key",
    ),
    Server(
        name="kamailio",
        port="udp:5060",
        packages=("kamailio",),
        program="usr/sbin/kamailio",
        args="-DD -E -Y $dir -L $unpacked/usr/lib/x86_64-linux-gnu/kamailio/modules"
        " -f $dir/kamailio.cfg",
        env=(("LD_LIBRARY_PATH", "$unpacked/usr/lib/x86_64-linux-gnu/kamailio"),),
    ),
    Server(
        name="knot",
        port="udp:5353",
        packages=("knot",),
        program="usr/sbin/knotd",
        args="-c $dir/knot.conf",
    ),
    Server(
        name="gstreamer",
        port="tcp:8554",
        packages=(
            "libgstrtspserver-1.0-0",
            "libgstreamer1.0-0",  # for its plugins, even where it is installed
            "only:gstreamer1.0-plugins-base",
            "only:gstreamer1.0-plugins-good",
        ),
        program="usr/lib/x86_64-linux-gnu/libgstrtspserver-1.0.so.0",
        launcher="serve",
        args="",
        env=(
            ("GST_PLUGIN_SYSTEM_PATH", "$dir/plugins"),
            ("GST_REGISTRY", "$dir/registry"),
            ("GST_REGISTRY_FORK", "no"),
        ),
        setup="sh build $unpacked/usr/lib/x86_64-linux-gnu",
    ),
    Server(  # with Debian's own configuration
        name="ngircd",
        port="tcp:6667",
        packages=("ngircd",),
        program="usr/sbin/ngircd",
        args="-n -f $dir/ngircd.conf",
        setup="sed 's|/etc/ngircd/|$unpacked/etc/ngircd/|' $unpacked/etc/ngircd/ngircd.conf"
        " >ngircd.conf",
    ),
    Server(
        name="postgres",
        port="tcp:5432",
        packages=(f"postgresql-{POSTGRES_VERSION}",),
        program=f"{POSTGRES_BIN}/postgres",
        launcher="as-user",
        args=f"$unpacked/{POSTGRES_BIN}/postgres -D $dir/home",
        setup=f"chmod +x as-user; sh create $unpacked/{POSTGRES_BIN}",
    ),
    # Only root can start the next four.
    Server(
        name="dnsmasq-dhcp",
        port="udp:67",
        packages=("dnsmasq-base",),
        program="usr/sbin/dnsmasq",
        args=f"{ONLY_DHCP} --dhcp-range=192.0.2.100,192.0.2.100",
        way_in=("--send-to", "255.255.255.255"),
    ),
    Server(
        name="dnsmasq-dhcp6",
        port="udp:547",
        packages=("dnsmasq-base",),
        program="usr/sbin/dnsmasq",
        args=f"{ONLY_DHCP} --dhcp-range=2001:db8::100,2001:db8::200",
        way_in=("--send-to", "ff02::1:2"),
    ),
    Server(
        name="udhcpd",
        port="udp:67",
        packages=("busybox",),
        program="usr/share/doc/busybox",
        args="udhcpd -f $dir/udhcpd.conf",
        launcher="busybox",
        setup="cp $unpacked/usr/bin/busybox . || cp $unpacked/bin/busybox .",  # Debian 13 and 12
        way_in=("--send-to", "255.255.255.255"),
    ),
    Server(
        name="avahi",
        port="udp:5353",
        packages=("avahi-daemon",),
        program="usr/sbin/avahi-daemon",
        args="-f $dir/avahi.conf --no-drop-root --no-chroot --no-rlimits",
        env=OWN_ACCOUNTS,
        way_in=("--send-to", "224.0.0.251"),
    ),
    Server(  # with cat in place of login, no client gets a shell
        name="telnetd",
        port="tcp:2323",
        packages=("inetutils-telnetd",),
        program="usr/sbin/telnetd",
        args="-E /bin/cat",
        way_in=("--stdio",),
    ),
    Server(
        name="modbus-rtu",
        port="serial:/dev/ttyUSB0",
        packages=("libmodbus5", "libmodbus-dev"),
        program="usr/lib/x86_64-linux-gnu/libmodbus.so.5",
        launcher="serve",
        args="/dev/ttyUSB0",
        setup="cc -O2 serve.c -I$unpacked/usr/include"
        " -L$unpacked/usr/lib/x86_64-linux-gnu -lmodbus -o serve",
    ),
)
