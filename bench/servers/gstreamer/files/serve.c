/* Starts GStreamer's RTSP server, which Debian ships as a library. It plays /stream and records at
 * /record. With an argument, it asks for a digest login with that name and password. The
 * declarations spare it the development packages of GStreamer and GLib. */
#include <stddef.h>

void gst_init(int *argc, char ***argv);
void *gst_rtsp_server_new(void);
void gst_rtsp_server_set_address(void *server, const char *address);
void *gst_rtsp_server_get_mount_points(void *server);
unsigned gst_rtsp_server_attach(void *server, void *context);
void *gst_rtsp_media_factory_new(void);
void gst_rtsp_media_factory_set_launch(void *factory, const char *pipeline);
void gst_rtsp_media_factory_set_transport_mode(void *factory, int mode);
void gst_rtsp_mount_points_add_factory(void *mounts, const char *path, void *factory);
void gst_rtsp_media_factory_add_role(void *factory, const char *role, const char *field, ...);
void *gst_rtsp_auth_new(void);
void gst_rtsp_auth_set_supported_methods(void *auth, int methods);
void gst_rtsp_auth_add_digest(void *auth, const char *user, const char *password, void *token);
void *gst_rtsp_token_new(const char *field, ...);
void gst_rtsp_server_set_auth(void *server, void *auth);
void *g_main_loop_new(void *context, int running);
void g_main_loop_run(void *loop);

enum mode { PLAY = 1, RECORD = 2 };
enum { DIGEST = 2 };
static const size_t BOOLEAN = 20, STRING = 64; /* GLib's types */

static void ask_for_login(void *server, const char *user) {
    void *auth = gst_rtsp_auth_new();
    gst_rtsp_auth_set_supported_methods(auth, DIGEST);
    gst_rtsp_auth_add_digest(auth, user, user,
                             gst_rtsp_token_new("media.factory.role", STRING, "user", NULL));
    gst_rtsp_server_set_auth(server, auth);
}

static void offer(void *server, const char *path, enum mode mode, const char *pipeline) {
    void *factory = gst_rtsp_media_factory_new();
    gst_rtsp_media_factory_set_launch(factory, pipeline);
    gst_rtsp_media_factory_set_transport_mode(factory, (int)mode);
    gst_rtsp_media_factory_add_role(factory, "user", "media.factory.access", BOOLEAN, 1,
                                    "media.factory.construct", BOOLEAN, 1, NULL);
    gst_rtsp_mount_points_add_factory(gst_rtsp_server_get_mount_points(server), path, factory);
}

int main(int argc, char **argv) {
    gst_init(NULL, NULL);
    void *server = gst_rtsp_server_new();
    gst_rtsp_server_set_address(server, "127.0.0.1");
    if (argc > 1)
        ask_for_login(server, argv[1]);
    offer(server, "/stream", PLAY, "( audiotestsrc ! mulawenc ! rtppcmupay name=pay0 )");
    offer(server, "/record", RECORD, "( rtppcmudepay name=depay0 ! fakesink async=false )");
    if (!gst_rtsp_server_attach(server, NULL))
        return 1;
    g_main_loop_run(g_main_loop_new(NULL, 0));
}
