import java.io.*;
import java.lang.reflect.InvocationTargetException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.common.utils.internals.Exit;

/** Runs the main methods of Kafka's tools, one after another, as a test asks over a socket. */
public class Tools {
    /** Unwinds a tool that has asked to exit. */
    static class Exited extends Error {}

    static volatile Integer status;
    /** What a tool prints while it unwinds, its own process would never have printed. */
    static volatile boolean muted;
    static final List<Runnable> hooks = new ArrayList<>();

    static class Capture extends ByteArrayOutputStream {
        @Override public void write(int b) { if (!muted) super.write(b); }
        @Override public void write(byte[] b, int at, int n) { if (!muted) super.write(b, at, n); }
    }

    public static void main(String[] args) throws Exception {
        Exit.Procedure exit = (code, message) -> {
            if (status == null) status = code;
            muted = true;
            throw new Exited();
        };
        Exit.setExitProcedure(exit);
        Exit.setHaltProcedure(exit);
        Exit.setShutdownHookAdder((name, hook) -> hooks.add(hook));
        // The log must find the real standard error before a tool's takes its place.
        org.slf4j.LoggerFactory.getLogger(Tools.class);

        try (Socket test = new Socket(InetAddress.getLoopbackAddress(), Integer.parseInt(args[0]))) {
            DataInputStream in = new DataInputStream(new BufferedInputStream(test.getInputStream()));
            DataOutputStream out = new DataOutputStream(new BufferedOutputStream(test.getOutputStream()));
            while (true) serve(in, out);
        } finally {
            Runtime.getRuntime().halt(1);
        }
    }

    static void serve(DataInputStream in, DataOutputStream out) throws Exception {
        String[] args = new String[in.readInt()];
        for (int i = 0; i < args.length; i++) args[i] = new String(read(in), StandardCharsets.UTF_8);
        Class<?> tool = Class.forName(new String(read(in), StandardCharsets.UTF_8));
        Capture stdout = new Capture(), stderr = new Capture();
        System.setIn(new ByteArrayInputStream(read(in)));
        System.setOut(new PrintStream(stdout, true, StandardCharsets.UTF_8));
        System.setErr(new PrintStream(stderr, true, StandardCharsets.UTF_8));

        run(tool, args);
        out.writeInt(status == null ? 0 : status);
        for (Capture stream : List.of(stdout, stderr)) {
            out.writeInt(stream.size());
            stream.writeTo(out);
        }
        out.flush();
    }

    static void run(Class<?> tool, String[] args) throws Exception {
        status = null;
        // The console consumer keeps its count from one run to the next.
        for (var field : tool.getDeclaredFields()) {
            if (field.getName().equals("messageCount")) {
                field.setAccessible(true);
                field.setInt(null, 0);
            }
        }
        try {
            tool.getMethod("main", String[].class).invoke(null, (Object) args);
        } catch (InvocationTargetException e) {
            if (status == null) {
                status = 1;
                e.getCause().printStackTrace();
            }
        }
        muted = false;
        hooks.forEach(Runnable::run);
        hooks.clear();
    }

    static byte[] read(DataInputStream in) throws IOException {
        return in.readNBytes(in.readInt());
    }
}
