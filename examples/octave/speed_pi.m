% PI on airspeed. It answers each request line with one reply line; docs/controllers.md has the protocol.

requests = fopen(getenv('CONTROLLER_REQUESTS'), 'r');
replies = fopen(getenv('CONTROLLER_REPLIES'), 'w');

while true
    line = fscanf(requests, '%s', 1);  % not fgetl, which waits for the start of the next line
    if isempty(line)
        break
    end
    request = jsondecode(line);
    signals = request.signals;
    gains = request.parameters.gains;
    if request.reset
        memory = struct('integral', signals.throttle);
    else
        memory = request.memory;
    end

    error_kt = signals.speed_kt - request.state.ias_kt;
    unlimited = memory.integral + gains(1) * error_kt;
    throttle = min(max(unlimited, signals.throttle_min), signals.throttle_max);
    if throttle == unlimited  % anti-windup
        memory.integral = memory.integral + gains(2) * error_kt * request.dt_s;
    end

    reply.outputs.throttle = throttle;
    reply.telemetry.error_kt = error_kt;
    reply.memory = memory;
    fprintf(replies, '%s\n', jsonencode(reply));
    if exist('OCTAVE_VERSION', 'builtin')  % MATLAB flushes each write
        fflush(replies);
    end
end
